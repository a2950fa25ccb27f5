//! What a dataset's labels mean: classes, numbers, or the mark for no gold label.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::example::{Example, Label, composed};
use super::formats::number;
use crate::study::{Layout, TaskKind};
use crate::system::error::{Error, Result};

/// The most different values, some of them fractions, that are still taken for classes: half-star ratings have ten.
const FEW_VALUES: usize = 10;

/// Each way in which a label is spelt, numbered as it is first met.
#[derive(Default)]
pub struct Spellings {
    numbers: HashMap<String, u32>,
    all: Vec<Spelling>,
    /// Whether -1 marks the rows of files whose labels are hidden.
    hidden: bool,
}

pub struct Spelling {
    text: String,
    pub count: usize,
    /// Where it is first met.
    pub place: String,
}

pub struct Meanings {
    pub task: TaskKind,
    pub classes: Vec<String>,
    /// For each spelling; `None` marks no gold label.
    pub labels: Vec<Option<Label>>,
    pub notes: Vec<String>,
}

impl Spellings {
    pub fn add(&mut self, text: &str, place: impl FnOnce() -> String) -> u32 {
        let number = self.numbers.get(text).copied().unwrap_or_else(|| {
            self.numbers.insert(text.to_owned(), self.all.len() as u32);
            self.all.push(Spelling { text: text.to_owned(), count: 0, place: place() });
            self.all.len() as u32 - 1
        });
        self.all[number as usize].count += 1;
        number
    }

    pub fn all(&self) -> &[Spelling] {
        &self.all
    }

    /// Decides whether -1 marks hidden labels, as in GLUE's test files. It does if no other label is negative, and
    /// each of the `main_files` has either no -1, or only -1 while another has several labels.
    pub fn settle_minus_one<'a>(&mut self, main_files: impl Iterator<Item = &'a [Example]>) {
        let values: Vec<Option<f64>> = self.all.iter().map(|spelling| number(&spelling.text)).collect();
        if !values.contains(&Some(-1.0)) || values.iter().flatten().any(|&value| value < 0.0 && value != -1.0) {
            return;
        }
        let (mut anywhere, mut beside_others, mut several) = (false, false, false);
        for file in main_files {
            let spellings: HashSet<usize> = file.iter().map(|example| example.label.number() as usize).collect();
            let others = spellings.iter().filter(|&&spelling| values[spelling] != Some(-1.0)).count();
            anywhere |= others < spellings.len();
            beside_others |= others < spellings.len() && others > 0;
            several |= others > 1;
        }
        self.hidden = !anywhere || several && !beside_others;
    }

    /// `-` is never a label. `-1` is none where it marks hidden labels, where it stands alone, or beside the 0, 1 and
    /// 2 of sentence pairs, as in NLI.
    fn is_gold(&self, spelling: &Spelling, pairs: bool) -> bool {
        let has = |text: &str| self.numbers.contains_key(text);
        match spelling.text.as_str() {
            "-" => false,
            text if self.hidden && number(text) == Some(-1.0) => false,
            "-1" => !(self.all.len() == 1 || pairs && self.all.len() == 4 && has("0") && has("1") && has("2")),
            _ => true,
        }
    }

    pub fn interpret(&self, layout: &Layout, pairs: bool) -> Result<Meanings> {
        let gold: Vec<&Spelling> = self.all.iter().filter(|spelling| self.is_gold(spelling, pairs)).collect();
        let numbers: Vec<f64> = gold.iter().filter_map(|spelling| number(&spelling.text)).collect();
        // One "n/a" among hundreds of scores is a fault to report, and no reason to make each score a class.
        let continuous = numbers.len() > FEW_VALUES
            && numbers.len() * 10 >= gold.len() * 9
            && numbers.iter().any(|number| number.fract() != 0.0);
        let numeric = layout.bins.is_some() || layout.task.map_or(continuous, |task| task == TaskKind::Regression);
        if let Some(word) = gold.iter().find(|spelling| numeric && number(&spelling.text).is_none()) {
            return Err(Error::input(format!("{}: the label {:?} is not a number", word.place, word.text))
                .help("mend or empty that label, or set --task classification"));
        }
        let meaning = |label: &dyn Fn(&str) -> Option<Label>| -> Vec<Option<Label>> {
            self.all.iter().map(|spelling| label(&spelling.text).filter(|_| self.is_gold(spelling, pairs))).collect()
        };
        if let Some(bins) = layout.bins {
            if !(2..=1000).contains(&bins) || layout.task == Some(TaskKind::Regression) {
                return Err(Error::input("`bins` makes classes, from 2 to 1000 of them")
                    .help("set it in that range, and leave `task` out"));
            }
            let (low, high) = numbers.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
            let edge = |bin: u32| ((low + (high - low) * f64::from(bin) / f64::from(bins)) * 1e9).round() / 1e9;
            let bin = |value: f64| (1..bins).take_while(|&bin| edge(bin) <= value).count() as u32;
            let classes = (0..bins).map(|bin| format!("{} to {}", edge(bin), edge(bin + 1))).collect();
            let labels = meaning(&|text| number(text).map(|value| Label::Class(bin(value))));
            return Ok(Meanings { task: TaskKind::Classification, classes, labels, notes: Vec::new() });
        }
        if numeric {
            let labels = meaning(&|text| number(text).map(Label::Value));
            return Ok(Meanings { task: TaskKind::Regression, classes: Vec::new(), labels, notes: Vec::new() });
        }

        let mut by_class: BTreeMap<String, Vec<&Spelling>> = BTreeMap::new();
        for spelling in gold {
            by_class.entry(plain(&spelling.text).to_lowercase()).or_default().push(spelling);
        }
        let few_classes = by_class.len() * 10 <= self.all.iter().map(|spelling| spelling.count).sum();
        let (mut classes, mut notes) = (Vec::new(), Vec::new());
        for spellings in by_class.values_mut() {
            spellings.sort_by_key(|spelling| (std::cmp::Reverse(spelling.count), &spelling.text));
            classes.push(plain(&spellings[0].text));
            // A total, a slip or a spreadsheet's error becomes a class of its own.
            if few_classes && let [Spelling { text, count: 1, place }] = spellings[..] {
                notes.push(format!("only one row has the label {text:?} ({place}); is it meant?"));
            }
            if spellings.len() > 1 {
                let all: Vec<String> = spellings.iter().map(|spelling| format!("{:?}", spelling.text)).collect();
                notes.push(format!("{} are read as one label", all.join(" and ")));
            }
        }
        let keys: Vec<&String> = by_class.keys().collect();
        let labels = meaning(&|text| {
            keys.binary_search(&&plain(text).to_lowercase()).ok().map(|class| Label::Class(class as u32))
        });
        Ok(Meanings { task: TaskKind::Classification, classes, labels, notes })
    }
}

/// Without outer spaces, and with a whole number as such, where a column of floats has made it `1.0` or `1.00E+00`.
fn plain(label: &str) -> String {
    let label = label.trim();
    let as_float =
        label.split_once(['.', ',']).is_some_and(|(_, rest)| ["0", "00"].contains(&rest) || rest.contains(['e', 'E']));
    number(label)
        .filter(|value| as_float && value.fract() == 0.0)
        .map_or_else(|| composed(label).into(), |whole| whole.to_string())
}
