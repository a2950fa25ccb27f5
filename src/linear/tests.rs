use super::model::{Row, Shape};
use super::ngrams::{Analyzer, Vocabulary};
use super::solver::Features;
use crate::stats::random::Stream;
use crate::study::TaskKind;
use crate::system::stop::Stop;
use crate::train::Target;

/// At the minimum, the weights are the sum of each row's features times its cost and its error, and those errors cancel.
#[test]
fn the_gradient_vanishes_at_the_solution_of_every_task() {
    let tasks = [(TaskKind::Classification, 2), (TaskKind::Classification, 11), (TaskKind::MultiLabel, 3)];
    for ((task, labels), c) in tasks.into_iter().chain([(TaskKind::Regression, 1)]).zip([1.0, 100.0, 10.0, 3.0]) {
        let (mut rng, columns) = (Stream::new(labels as u64).rng(), 20);
        let mut row = |_| -> Features {
            (0..columns).step_by(1 + rng.below(3)).map(|at| (at, rng.unit() as f32 / 2.0)).collect()
        };
        let features = Vec::from_iter((0..60).map(&mut row));
        // The last class or label of several is never seen.
        let targets = Vec::from_iter((0..60).map(|nth| match task {
            TaskKind::Regression => Target::Value(50.0 + rng.normal()),
            TaskKind::MultiLabel => Target::Labels((0..2).filter(|_| rng.below(3) == 0).collect()),
            _ => Target::Class(nth % labels.min(10)),
        }));
        let rows = features.iter().zip(&targets).enumerate();
        let rows = Vec::from_iter(rows.map(|(nth, (features, label))| Row {
            features,
            label,
            cost: c / (1 + nth % 3) as f32,
            family: nth,
        }));
        let shape = Shape { task, columns: columns as usize, labels };
        let weights = shape.fit(&rows, &Stop::default()).unwrap();

        for output in (0..labels).skip(usize::from(labels == 2)) {
            let mut gradient = Vec::from_iter(weights.columns().map(|own| f64::from(own[output])).chain([0.0]));
            for Row { features, label, cost, .. } in &rows {
                let right = if let Target::Value(value) = label {
                    *value
                } else {
                    f64::from(label.numbers().contains(&output))
                };
                let error = f64::from(*cost) * (shape.predict(&weights, features)[output] - right);
                features
                    .iter()
                    .chain(&[(columns, 1.0)])
                    .for_each(|&(at, x)| gradient[at as usize] += error * f64::from(x));
            }
            assert!(gradient.iter().all(|own| own.abs() < 0.01 * f64::from(c)), "{task:?} {labels}: {gradient:?}");
        }
    }
}

#[test]
fn words_are_found_in_any_script_and_copies_change_no_frequency() {
    let words = Vocabulary::fit(Analyzer::Words, &["It's 好看", "كيف؟ IT"], &["It's new"]);
    let expected =
        ["it", "'", "it '", "s", "' s", "好", "s 好", "看", "好 看", "كيف", "؟", "كيف ؟", "؟ it", "new", "s new"];
    assert_eq!(words.terms(), expected);
    assert_eq!([words.idf[0], words.idf[1], words.idf[14]], [1.0, 1.5f32.ln() + 1.0, 3f32.ln() + 1.0]);
    assert_eq!(Vocabulary::fit(Analyzer::Characters, &["É"], &[]).terms(), [" é", "é ", " é "]);
}
