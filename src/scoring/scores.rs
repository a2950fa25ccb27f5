//! Judges a file of predicted answers, and shows the scores.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::rules::Rules;
use crate::analysis::answers::{Case, Change, Scored, Tally, add_cases};
use crate::data::{self, Dataset, Example, Labels};
use crate::report::exhibit::{Figure, Table};
use crate::report::{self, Report, ReportOptions};
use crate::results::answers::{Answered, Questions};
use crate::stats::squad::Kind;
use crate::stats::verdict::Effect;
use crate::study::{Layout, TaskKind, stem};
use crate::system::error::{Error, Result};
use crate::text::prose::{counted, list};

/// Predicted answers, scored by the rules of SQuAD. It displays as text, and serialises as `score --json`.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let (gold, predictions) = (folder.path().join("gold.jsonl"), folder.path().join("mine.json"));
/// # std::fs::write(&gold, r#"{"id": "1", "question": "Who?", "context": "Jules Verne", "answers": {"text": ["Verne"], "answer_start": [6]}}"#).unwrap();
/// # std::fs::write(&predictions, r#"{"1": "Jules Verne"}"#).unwrap();
/// let scores = augstudy::Scores::of(&[gold], predictions)?;
/// assert_eq!((scores.exact_match(), scores.f1().round()), (0.0, 67.0));
/// # Ok::<(), augstudy::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Scores {
    /// The name and the questions of each gold file.
    pub(super) gold: Vec<(String, Vec<Example>)>,
    pub(super) scored: Scored,
    baseline: Option<(Scored, Change)>,
}

/// Where a predicted text is in its context, ignoring case. If it occurs several times, the nearest to the gold answer.
fn place(example: &Example, text: &str) -> Range<usize> {
    let (context, text) = (example.context().to_ascii_lowercase(), text.trim().to_ascii_lowercase());
    let gold = example.gold().spans.first().map_or(0, |span| span.start);
    let found = context.match_indices(&text).take_while(|_| !text.is_empty()).min_by_key(|(at, _)| at.abs_diff(gold));
    found.map_or(0..0, |(at, _)| at..at + text.len())
}

/// Gives `text` the Unicode form that its context has. One file may store `é` as one character, and the other as two.
fn as_in_context(text: &mut String, context: &str) {
    if !text.is_ascii() && !context.contains(text.as_str()) {
        let forms: [String; 2] = [text.nfc().collect(), text.nfd().collect()];
        forms.into_iter().find(|form| context.contains(form)).into_iter().for_each(|form| *text = form);
    }
}

impl Scored {
    fn new(gold: &[(String, Vec<Example>)], path: &Path) -> Result<Self> {
        let (mut predicted, mut cases): (HashMap<String, String>, _) = (data::answers::read(path)?, Vec::new());
        let examples = || gold.iter().flat_map(|(_, examples)| examples);
        for example in examples() {
            predicted.get_mut(&example.gold().id).into_iter().for_each(|text| as_in_context(text, example.context()));
        }
        let text = |example: &Example| predicted.get(&example.gold().id).map(String::as_str);
        if !examples().any(|example| text(example).is_some()) {
            let theirs = predicted.keys().min().map_or("no predictions".into(), |id| format!("ids such as {id:?}"));
            let ours = examples().next().map_or("", |example| &example.gold().id);
            return Err(Error::input(format!("no id in {} is that of a question", path.display()))
                .found(format!("{theirs} there, and ids such as {ours:?} among the questions"))
                .help("give the predictions for these questions, under the ids that the questions have"));
        }
        let mut by_characters = Vec::new();
        for (domain, examples) in gold {
            let rules = Rules::for_file(examples);
            let judge = |example: &Example| {
                let answered = Answered::new(example, text(example), place(example, text(example).unwrap_or_default()));
                let judgement = text(example).map(|text| rules.judge(text, &example.gold().answers));
                Answered { judgement: judgement.unwrap_or(answered.judgement), ..answered }
            };
            add_cases(&mut cases, domain, &Questions::of(examples), examples.iter().map(judge).collect());
            by_characters.extend(rules.by_characters.then_some(domain));
        }
        for (case, example) in cases.iter_mut().zip(examples()) {
            case.text.iter_mut().for_each(|own| own.predicted = text(example).unwrap_or_default().into());
        }
        let ids: HashSet<&String> = examples().map(|example| &example.gold().id).collect();
        let (name, missing) = (stem(path), examples().filter(|example| text(example).is_none()).count());
        let unused = predicted.keys().filter(|id| !ids.contains(id)).count();
        let notes = [
            (missing > 0).then(|| {
                format!("{name} has no prediction for {}, each of which scores zero.", counted(missing, "question"))
            }),
            (unused > 0).then(|| format!("{name} has {} whose id no question has.", counted(unused, "prediction"))),
            (!by_characters.is_empty()).then(|| {
                format!(
                    "The answers of {} have no spaces between words, so F1 counts their characters.",
                    list(&by_characters, "and")
                )
            }),
        ];
        let all = Tally::of(&cases.iter().collect::<Vec<_>>());
        Ok(Self { name, all, missing, unused, notes: notes.into_iter().flatten().collect(), cases })
    }
}

impl Scores {
    /// Each of the `gold` files is a domain. `predictions` is a JSON object from question id to answer, or a table with
    /// the columns `Id` and `Predicted`.
    pub fn of(gold: &[impl AsRef<Path>], predictions: impl AsRef<Path>) -> Result<Self> {
        let layout = Layout { task: Some(TaskKind::Qa), ..Layout::default() };
        let read = |path: &Path| {
            let dataset = Dataset::read(&[path.into()], &layout, Labels::Scored)?;
            if dataset.examples.iter().any(|example| example.gold().unlabelled) {
                return Err(Error::input(format!("{} has no answers to score against", path.display()))
                    .help("give a file of questions with their gold answers"));
            }
            Ok((stem(path), dataset.examples))
        };
        let gold: Vec<_> = gold.iter().map(|path| read(path.as_ref())).collect::<Result<_>>()?;
        if gold.is_empty() {
            return Err(Error::input("there are no gold answers").help("give at least one file of questions"));
        }
        Ok(Self { scored: Scored::new(&gold, predictions.as_ref())?, gold, baseline: None })
    }

    /// These scores, set against those of another file of predictions.
    pub fn against(self, baseline: impl AsRef<Path>) -> Result<Self> {
        let baseline = Scored::new(&self.gold, baseline.as_ref())?;
        let change = Change::between(&self.scored.cases, &baseline.cases);
        Ok(Self { baseline: Some((baseline, change)), ..self })
    }

    /// In points, over all the questions.
    pub fn exact_match(&self) -> f64 {
        self.scored.all.exact_match
    }

    /// In points, over all the questions.
    pub fn f1(&self) -> f64 {
        self.scored.all.f1
    }

    /// The scores of the questions that have an answer and of those that have none, if there are both kinds.
    fn by_answerability(&self, scored: &Scored) -> Option<[Tally; 2]> {
        let questions = self.gold.iter().flat_map(|(_, questions)| questions);
        let (without, with): (Vec<_>, Vec<_>) =
            scored.cases.iter().zip(questions).partition(|(_, question)| question.gold().answers.is_empty());
        let tally = |own: &[(&Case, &Example)]| Tally::of(&own.iter().map(|(case, _)| *case).collect::<Vec<_>>());
        (!with.is_empty() && !without.is_empty()).then(|| [tally(&with), tally(&without)])
    }

    fn page(&self) -> report::Page {
        report::answers::page(&self.scored, self.baseline.as_ref())
    }

    /// The error analysis, under the name of the predictions' file. It quotes the data, so it keeps itself out of git.
    pub fn report(&self, options: &ReportOptions) -> Result<Report> {
        self.page().render(options)
    }

    /// One of the report's tables, by the name of its files.
    pub fn table(&self, name: &str) -> Result<Table> {
        self.page().table(name)
    }

    /// One of the report's figures or panels, by the name of its files.
    pub fn figure(&self, name: &str) -> Result<Figure> {
        self.page().figure(name)
    }

    /// Shows the scores and the first errors in an evcxr notebook.
    pub fn evcxr_display(&self) {
        crate::report::notebook::show(&self.page().in_brief());
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&report::answers::terminal(&self.scored, self.baseline.as_ref()))?;
        let kinds = self.by_answerability(&self.scored).into_iter().flatten().zip([("\n\n", "an"), ("\n", "no")]);
        for (Tally { questions, exact_match, f1, .. }, (gap, article)) in kinds {
            write!(
                out,
                "{gap}{} with {article} answer: exact match {exact_match:.2}, F1 {f1:.2}",
                counted(questions, "question")
            )?;
        }
        Ok(())
    }
}

impl Serialize for Scores {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let tally = |tally: &Tally| {
            let kinds: BTreeMap<_, _> = Kind::ALL.map(Kind::name).into_iter().zip(tally.kinds).collect();
            json!({"exact_match": tally.exact_match, "f1": tally.f1, "questions": tally.questions, "kinds": kinds})
        };
        let scored = |own @ Scored { cases, all, missing, unused, .. }: &Scored| {
            let mut value = tally(all);
            (value["missing"], value["unused"]) = (json!(missing), json!(unused));
            if let Some([with, without]) = self.by_answerability(own) {
                (value["answerable"], value["unanswerable"]) = (tally(&with), tally(&without));
            }
            value["domains"] =
                Tally::by(cases, |case| &case.domain).iter().map(|(name, own)| (*name, tally(own))).collect::<Value>();
            value
        };
        let effect = |effect: &Effect| {
            let (low, high) = effect.interval().map(|[low, high]| (low, high)).unzip();
            json!({"difference": effect.difference, "ci_low": low, "ci_high": high})
        };
        let mut value = scored(&self.scored);
        if let Some((baseline, Change { f1, exact_match, fixed, broken })) = &self.baseline {
            value["baseline"] = scored(baseline);
            value["change"] = json!({"f1": effect(f1), "exact_match": effect(exact_match), "fixed": fixed.len(), "broken": broken.len()});
        }
        value.serialize(serializer)
    }
}
