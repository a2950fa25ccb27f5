//! Scores predictions. Every trainer's are scored here, so none can flatter itself.

use super::target::Target;
use crate::data::{Answered, Dataset, Example};
use crate::stats::entities::{self, Entity};
use crate::stats::mean;
use crate::stats::order::grouped;
use crate::stats::set_scores::{OUTCOMES, SetScore, entity_f1, macro_f1, micro_f1, outcomes, tag_accuracy};
use crate::study::{Metric, TaskKind};

/// What a trial records of its predictions for some examples.
pub struct Judged {
    /// Each metric's score, in points.
    pub scores: Vec<(Metric, f64)>,
    /// A number for each example: its class, its value, the score of its answer, or its contribution to the score.
    pub predictions: Vec<f32>,
    /// Further numbers for each example, by name, for the error analysis.
    pub details: Vec<(&'static str, Vec<f32>)>,
}

/// Scores a prediction for each of some examples of `dataset`. `metric` is the one that the study goes by.
pub fn judge(dataset: &Dataset, examples: &[&Example], predictions: &[Target], metric: Metric) -> Judged {
    match dataset.task {
        TaskKind::Classification | TaskKind::Regression => of_numbers(dataset.task, examples, predictions),
        TaskKind::MultiLabel => of_label_sets(dataset, examples, predictions, metric),
        TaskKind::Tagging => of_tags(&dataset.classes, examples, predictions, metric),
        TaskKind::Qa => {
            let answered = answered(examples, predictions);
            Judged {
                scores: dataset.task.metrics().iter().map(|&own| (own, mean(&points(&answered, own)))).collect(),
                predictions: points(&answered, metric).into_iter().map(|score| score as f32).collect(),
                details: Answered::columns(&answered),
            }
        }
    }
}

/// What a model that has learnt nothing from `sample` would say of `examples`: the commonest class, set of labels or tag,
/// the mean value, or that there is no answer. A trial that has diverged is scored by this.
pub fn constant(dataset: &Dataset, sample: &[&Example], examples: &[&Example]) -> Vec<Target> {
    let classes = || grouped(sample, |example| example.label.number() as u32);
    let commonest =
        |order: i64| classes().into_iter().max_by_key(|(class, own)| (own.len(), order * i64::from(*class)));
    let same = match dataset.task {
        // Ties go to the lowest class and to the highest set, as they do in the stored trials.
        TaskKind::Classification => commonest(-1).map(|(_, own)| Target::of(own[0], dataset)),
        TaskKind::MultiLabel => commonest(1).map(|(_, own)| Target::of(own[0], dataset)),
        TaskKind::Regression => Some(Target::Value(mean(&Vec::from_iter(sample.iter().map(|one| one.label.number()))))),
        TaskKind::Qa => Some(Target::Answer { text: String::new(), start: None }),
        TaskKind::Tagging => {
            let tags = grouped(sample.iter().flat_map(|example| example.tags.iter().flatten()), |tag| **tag);
            let tag = tags.iter().max_by_key(|(tag, own)| (own.len(), *tag)).map_or(0, |(tag, _)| *tag as usize);
            return examples.iter().map(|one| Target::Tags(vec![tag; one.text.split(' ').count()])).collect();
        }
    };
    vec![same.unwrap_or(Target::Class(0)); examples.len()]
}

fn of_numbers(task: TaskKind, examples: &[&Example], predictions: &[Target]) -> Judged {
    // Predictions are stored in single precision, so they are scored in it too.
    let number = |own: &Target| if let Target::Value(value) = own { *value as f32 } else { own.numbers()[0] as f32 };
    let predictions: Vec<f32> = predictions.iter().map(number).collect();
    let gold: Vec<f64> = examples.iter().map(|example| example.label.number()).collect();
    let predicted: Vec<f64> = predictions.iter().map(|&own| own.into()).collect();
    let scores = task.metrics().iter().map(|&metric| (metric, metric.score(&gold, &predicted))).collect();
    Judged { scores, predictions, details: Vec::new() }
}

/// From the scores of predictions that are sets. The examples' contributions to `metric` are kept.
fn of_sets(scores: Vec<(Metric, SetScore)>, metric: Metric) -> Judged {
    let kept = scores.iter().filter(|(own, _)| *own == metric).flat_map(|(_, score)| &score.contributions);
    Judged {
        predictions: kept.map(|&value| value as f32).collect(),
        scores: scores.iter().map(|(metric, own)| (*metric, own.score)).collect(),
        details: Vec::new(),
    }
}

fn numbers(prediction: &Target) -> impl Iterator<Item = u32> {
    prediction.numbers().iter().map(|&number| number as u32)
}

fn of_label_sets(dataset: &Dataset, examples: &[&Example], predictions: &[Target], metric: Metric) -> Judged {
    let set = |own: &Target| Vec::from_iter(std::collections::BTreeSet::from_iter(numbers(own)));
    let predicted: Vec<Vec<u32>> = predictions.iter().map(set).collect();
    let gold = examples.iter().map(|example| &dataset.label_sets.members[example.label.number() as usize][..]);
    let both: Vec<[&[u32]; 2]> = gold.zip(&predicted).map(|(gold, own)| [gold, own]).collect();
    of_sets(vec![(Metric::MicroF1, micro_f1(&both)), (Metric::LabelMacroF1, macro_f1(&both))], metric)
}

/// The entities that a sentence's `tags` mark. `names` are those of all the tags.
pub fn entities_in<'a>(names: &'a [String], tags: &[u32]) -> Vec<Entity<'a>> {
    entities::entities(tags.iter().map(|&tag| entities::parse(&names[tag as usize])))
}

fn of_tags(names: &[String], examples: &[&Example], predictions: &[Target], metric: Metric) -> Judged {
    let predicted: Vec<Vec<u32>> = predictions.iter().map(|own| numbers(own).collect()).collect();
    let gold = examples.iter().map(|example| example.tags.as_deref().unwrap_or_default());
    let both: Vec<[&[u32]; 2]> = gold.zip(&predicted).map(|(gold, own)| [gold, own]).collect();
    let accuracy = (Metric::TagAccuracy, tag_accuracy(&both));
    if !entities::are_bio(names) {
        return of_sets(vec![accuracy], metric);
    }
    let entities: Vec<_> = both.iter().map(|both| both.map(|tags| entities_in(names, tags))).collect();
    let counts: Vec<[usize; 5]> = entities.iter().map(outcomes).collect();
    let column = |(index, name): (usize, _)| (name, counts.iter().map(|own| own[index] as f32).collect());
    let details = OUTCOMES.into_iter().enumerate().map(column).collect();
    Judged { details, ..of_sets(vec![(Metric::EntityF1, entity_f1(&entities)), accuracy], metric) }
}

/// Judges the answer to each question. One that does not say where it starts is taken at its first place in the context.
pub fn answered(examples: &[&Example], predictions: &[Target]) -> Vec<Answered> {
    let judge = |(example, prediction): (&&Example, &Target)| {
        let Target::Answer { text, start } = prediction else { return Answered::new(example, None, 0..0) };
        let context = example.context();
        let stated = start.filter(|&start| context.get(start..).is_some_and(|rest| rest.starts_with(text)));
        let span = stated.or_else(|| context.find(text)).map(|start| start..start + text.len());
        Answered::new(example, Some(text), span.unwrap_or_default())
    };
    examples.iter().zip(predictions).map(judge).collect()
}

/// Each answer's F1 or exact match.
pub fn points(answered: &[Answered], metric: Metric) -> Vec<f64> {
    let of = |one: &Answered| if metric == Metric::F1 { one.judgement.f1 } else { one.judgement.kind.exact_match() };
    answered.iter().map(of).collect()
}
