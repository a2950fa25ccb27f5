//! What a dataset's labels mean: classes, numbers, sets of labels, or the mark for no gold label.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::dataset::LabelSets;
use super::example::{Example, Label, composed};
use super::formats::number;
use super::label_lists;
use crate::options::{Layout, TaskKind};
use crate::stats::entities::are_entity_tags;
use crate::system::error::{Error, Result};

/// Labels with fractions are still classes if they have at most this many values. Half-star ratings have ten.
const FEW_VALUES: usize = 10;

/// Each way in which a label is spelt, numbered as it is first met.
#[derive(Default)]
pub struct Spellings {
    numbers: HashMap<String, u32>,
    all: Vec<Spelling>,
    /// Whether -1 marks the rows of files whose labels are hidden.
    hidden: bool,
}

#[derive(Clone)]
pub struct Spelling {
    pub text: String,
    pub count: usize,
    /// The file and line where it is first met.
    pub place: String,
}

pub struct Meanings {
    pub task: TaskKind,
    pub classes: Vec<String>,
    /// The label for each spelling, or `None` if that spelling means that there is no gold label.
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

    /// `-` is a label only beside `+`. `-1` is not one where it marks hidden labels, where it is the only label, or where it
    /// stands beside the 0, 1 and 2 of sentence pairs, as in NLI.
    fn is_gold(&self, spelling: &Spelling, pairs: bool) -> bool {
        let has = |text: &str| self.numbers.contains_key(text);
        match spelling.text.as_str() {
            "-" => self.all.iter().any(|other| other.text.starts_with('+') && number(&other.text).is_none()),
            text if self.hidden && number(text) == Some(-1.0) => false,
            "-1" => !(self.all.len() == 1 || pairs && self.all.len() == 4 && has("0") && has("1") && has("2")),
            _ => true,
        }
    }

    /// `pairs` says whether the examples have two texts each.
    pub fn interpret(&self, layout: &Layout, pairs: bool) -> Result<Meanings> {
        let mut gold: Vec<Option<Spelling>> =
            self.all.iter().map(|own| self.is_gold(own, pairs).then(|| own.clone())).collect();
        let texts: Vec<(&str, &str)> = gold.iter().flatten().map(|own| (&own.text[..], &own.place[..])).collect();
        let (mut notes, task) = (Vec::new(), layout.task.or(layout.bins.map(|_| TaskKind::Classification)));
        if task.is_none() && texts.len() > 2 && are_entity_tags(texts.iter().map(|(text, _)| text.trim())) {
            return Err(Error::input(format!("{}: the labels are the tags of words, such as O and B-LOC", texts[0].1)).help(
                "give each row one word and its tag, or set --format conll; if they are classes, set --task classification",
            ));
        }
        let Some(lists) = label_lists::find(&texts, task, &mut notes)? else {
            return single(&gold, layout)
                .map(|meanings| Meanings { notes: [notes, meanings.notes].concat(), ..meanings });
        };
        let sets = canonical(&lists.each);
        let has_several = sets.iter().any(|set| set.len() > 1);
        let is_multi_label = task
            .map_or(has_several || lists.states_absence && sets.iter().any(Vec::is_empty), |task| {
                task == TaskKind::MultiLabel
            });
        for (spelling, set) in gold.iter_mut().filter(|spelling| spelling.is_some()).zip(sets) {
            let text =
                if is_multi_label || has_several { Some(Value::from(set).to_string()) } else { set.into_iter().next() };
            *spelling = spelling.take().zip(text).map(|(spelling, text)| Spelling { text, ..spelling });
        }
        if !is_multi_label {
            return single(&gold, layout);
        }
        let classes: Vec<String> =
            gold.iter().flatten().map(|own| own.text.clone()).collect::<BTreeSet<_>>().into_iter().collect();
        let class = |own: &Option<Spelling>| {
            classes.binary_search(&own.as_ref()?.text).ok().map(|class| Label::Class(class as u32))
        };
        Ok(Meanings { task: TaskKind::MultiLabel, labels: gold.iter().map(class).collect(), classes, notes })
    }
}

/// Each list in sorted order, without repeats, and with one spelling for names that differ only in case.
fn canonical(lists: &[Vec<String>]) -> Vec<Vec<String>> {
    let names: BTreeSet<String> = lists.iter().flatten().map(|name| plain(name)).collect();
    let by_key: HashMap<String, String> = names.into_iter().map(|name| (name.to_lowercase(), name)).collect();
    let set = |list: &Vec<String>| {
        let keys: BTreeSet<String> = list.iter().map(|name| plain(name).to_lowercase()).collect();
        keys.iter().map(|key| by_key[key].clone()).collect()
    };
    lists.iter().map(set).collect()
}

impl LabelSets {
    /// From the `classes` of a multi-label dataset, each of which is a JSON list of labels.
    pub fn of(classes: &[String]) -> Self {
        let lists: Vec<Vec<String>> =
            classes.iter().map(|class| serde_json::from_str(class).unwrap_or_default()).collect();
        let names: Vec<String> = lists.iter().flatten().cloned().collect::<BTreeSet<_>>().into_iter().collect();
        let indices = |list: &Vec<String>| {
            let found: BTreeSet<u32> =
                list.iter().filter_map(|name| Some(names.binary_search(name).ok()? as u32)).collect();
            found.into_iter().collect()
        };
        Self { members: lists.iter().map(indices).collect(), names }
    }
}

/// The meanings of spellings that are one class or one number each. Those that are `None` are no gold label.
fn single(spellings: &[Option<Spelling>], layout: &Layout) -> Result<Meanings> {
    let gold: Vec<&Spelling> = spellings.iter().flatten().collect();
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
        spellings.iter().map(|spelling| label(&spelling.as_ref()?.text)).collect()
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

    let rows: usize = gold.iter().map(|spelling| spelling.count).sum();
    let mut by_class: BTreeMap<String, Vec<&Spelling>> = BTreeMap::new();
    for spelling in gold {
        by_class.entry(plain(&spelling.text).to_lowercase()).or_default().push(spelling);
    }
    let few_classes = by_class.len() * 10 <= rows;
    let (mut classes, mut notes) = (Vec::new(), Vec::new());
    for spellings in by_class.values_mut() {
        spellings.sort_by_key(|spelling| (std::cmp::Reverse(spelling.count), &spelling.text));
        classes.push(plain(&spellings[0].text));
        // A row of totals, a typing slip or a spreadsheet's error value would become a class of its own.
        if few_classes && let [Spelling { text, count: 1, place }] = spellings[..] {
            notes.push(format!("only one row has the label {text:?} ({place}); is it meant?"));
        }
        let mut all: Vec<String> = spellings.iter().map(|spelling| format!("{:?}", spelling.text)).collect();
        all.dedup();
        notes.extend((all.len() > 1).then(|| format!("{} are read as one label", all.join(" and "))));
    }
    let keys: Vec<&String> = by_class.keys().collect();
    let labels =
        meaning(&|text| keys.binary_search(&&plain(text).to_lowercase()).ok().map(|class| Label::Class(class as u32)));
    Ok(Meanings { task: TaskKind::Classification, classes, labels, notes })
}

/// `label` without outer spaces. A whole number that a column of floats has made `1.0` or `1.00E+00` becomes `1`.
fn plain(label: &str) -> String {
    let label = label.trim();
    let as_float =
        label.split_once(['.', ',']).is_some_and(|(_, rest)| ["0", "00"].contains(&rest) || rest.contains(['e', 'E']));
    number(label)
        .filter(|value| as_float && value.fract() == 0.0)
        .map_or_else(|| composed(label).into(), |whole| whole.to_string())
}
