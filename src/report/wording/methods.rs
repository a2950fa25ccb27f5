//! The methods paragraphs: the budget, ranges, seeds and compute that a reproducibility checklist asks for.

use super::verdicts::coverage;
use crate::analysis::Analysis;
use crate::report::names::{Names, metric_name};
use crate::report::number::{fixed, setting};
use crate::report::references;
use crate::report::rounds::{model, words as rounds};
use crate::report::units::{test_remark, validation_remark};
use crate::results::{Origin, Results};
use crate::study::{
    Arm, DatasetSetup, LinearSetup, ModelSetup, Pooling, Protocol, Schedule, Setup, Strategy, Training,
};
use crate::text::prose::{count, counted, list};

/// Where the numbers come from.
pub fn provenance(analysis: &Analysis<'_>) -> String {
    let (results, trials) =
        (analysis.results, counted(analysis.results.trials.len() + analysis.results.aside.len(), "trial"));
    match analysis.origin() {
        Origin::Measured => format!("Measured with augstudy: {trials}."),
        Origin::Imported | Origin::Scored => format!("Imported: {trials} that were run elsewhere."),
        Origin::Published => format!(
            "Published: {} as a paper printed them. There are no trials behind them here.",
            counted(results.published.len(), "cell")
        ),
    }
}

pub fn methods(analysis: &Analysis<'_>) -> Vec<String> {
    let (manifest, names) = (&analysis.results.manifest, Names::of(analysis.results));
    let mut paragraphs = match (&manifest.study.setup, analysis.origin()) {
        (Some(setup), _) => vec![
            data_and_arms(analysis.results, setup),
            if analysis.is_rounds() { rounds::design(analysis) } else { budget(analysis, setup) },
            model::method(analysis)
                .into_iter()
                .chain(setup.models.iter().map(|model| training(model, &names)))
                .collect::<Vec<_>>()
                .join(" "),
        ],
        (None, Origin::Published) => {
            let source = "Its cells are as printed, and everything else is computed from them.";
            return vec![format!("The paper (Longpre et al., 2020) compares {}. {source}", subjects(analysis))];
        }
        (None, _) if analysis.is_rounds() => {
            vec![format!("We compare {}. {}", subjects(analysis), rounds::design(analysis))]
        }
        (None, _) => vec![format!("We compare {}. {}", subjects(analysis), imported(analysis))],
    };
    paragraphs.extend(coverage(analysis).map(|coverage| {
        if analysis.is_rounds() {
            return format!("{} {coverage}", rounds::intervals(analysis));
        }
        format!(
            "Each difference between two arms has a 95% interval of its own. It adds variance components with \
             approximate degrees of freedom (Satterthwaite, 1946), and is never narrower than Student's t interval \
             over the seeds or over any repeats alone. Its p-value is corrected for the number of comparisons \
             (Holm, 1979). {coverage}"
        )
    }));
    paragraphs.extend(compute(analysis.results));
    paragraphs
}

/// What was compared, for results that hold only names.
fn subjects(analysis: &Analysis<'_>) -> String {
    let (results, names) = (analysis.results, Names::of(analysis.results));
    let arms =
        analysis.axis(|cell| names.arm_in_sentence(&cell.augmentation) + &references::of_arm(&cell.augmentation));
    let models = analysis.axis(|cell| names.model(&cell.model).to_owned() + &references::of_model(&cell.model));
    let datasets = analysis.axis(|cell| &cell.dataset).into_iter();
    let datasets: Vec<_> =
        datasets.map(|name| names.dataset(name).to_owned() + &references::of_dataset(results, name)).collect();
    format!("{}, for {}, on {}", list(&arms, "and"), list(&models, "and"), list(&datasets, "and"))
}

fn imported(analysis: &Analysis<'_>) -> String {
    let datasets = analysis.axis(|cell| &cell.dataset);
    let names = Names::of(analysis.results);
    let unvalidated = datasets.iter().filter(|name| analysis.objective(name).validation.is_none());
    let unvalidated: Vec<&str> = unvalidated.map(|name| names.dataset(name)).collect();
    let chosen = format!(
        "In each cell we chose the config with the best mean validation score, over as many seeds as most configs had. \
         Of that config's seeds we kept the best {} by validation score, or all if there were fewer, and report their \
         mean test score with a 95% Student's t interval.",
        analysis.protocol().keep
    );
    let choice = match &unvalidated[..] {
        [] => chosen,
        all if all.len() == datasets.len() => {
            "Each cell has one config and only test scores, so nothing was chosen. We \
            report the mean of all its seeds with a 95% Student's t interval."
                .into()
        }
        some => format!("{chosen} For {} there were only test scores, and all seeds were kept.", list(some, "and")),
    };
    let remarks = crate::stats::order::distinct([test_remark(analysis), validation_remark(analysis)]).concat();
    format!("The trials were run elsewhere. {choice}{remarks}")
}

/// The time and the hardware that measured trials took.
pub fn compute(Results { manifest, trials, aside, .. }: &Results) -> Option<String> {
    let (hardware, setup) = (manifest.hardware.as_ref()?, manifest.study.setup.as_ref()?);
    let seconds: f64 = trials.iter().chain(aside).filter_map(|trial| trial.seconds).sum();
    let time = if seconds < 5400.0 {
        format!("{} minutes", fixed(seconds / 60.0, 1))
    } else {
        format!("{} hours", fixed(seconds / 3600.0, 1))
    };
    let version = manifest.versions.get("augstudy").map_or("", String::as_str);
    Some(format!(
        "The {} took {time} in all, each on one core or GPU, on {hardware}. They were run with augstudy {version}, and every random draw follows from the seed {}.",
        counted(trials.len() + aside.len(), "trial"),
        setup.seed
    ))
}

fn data_and_arms(results: &Results, setup: &Setup) -> String {
    let names = Names::of(results);
    let dataset = |DatasetSetup { name, metric, train, validation, test, folds, .. }: &DatasetSetup| {
        let splits = match folds {
            Some(folds) => format!("{} examples in {folds} folds", count(*train)),
            None => format!(
                "{} training, {} validation and {} test examples",
                count(*train),
                count(*validation),
                count(*test)
            ),
        };
        format!(
            "{}{}, with {splits}, scored by {}",
            names.dataset(name),
            references::of_dataset(results, name),
            metric_name(Some(&metric.to_string()))
        )
    };
    let datasets: Vec<String> = setup.datasets.iter().map(dataset).collect();
    let arms: Vec<String> = setup.arms.iter().map(|one| arm(one, &names)).collect();
    let is_shared =
        setup.models.iter().any(ModelSetup::keeps_texts) && setup.datasets.iter().any(|own| own.folds.is_some());
    let fresh = if is_shared {
        "each seed, or for each repetition of the folds where a model is partly frozen"
    } else {
        "each seed"
    };
    format!(
        "We compare these arms: {}. We use {}. Each training sample lies inside the next larger one. An arm at dose d \
         adds d rows for each example of the sample, drawn afresh for {fresh}. Validation and test examples are \
         never augmented.",
        arms.join("; "),
        datasets.join("; ")
    )
}

fn arm(arm: &Arm, names: &Names<'_>) -> String {
    // The description already says the first three in words, and a server's address has no place in a paper.
    const UNLISTED: [&str; 5] = ["classes", "class_weights", "temperature", "endpoint", "api_key_env"];
    const MODELS: [&str; 4] = ["forward", "backward", "masked_model", "llm"];
    let (title, description) = (names.arm_in_sentence(&arm.name), arm.description());
    let mut words =
        vec![if description.starts_with(&title) { description } else { format!("{title}, that is, {description}") }];
    for (name, value) in arm.settings.given().into_iter().filter(|(name, _)| !UNLISTED.contains(&name.as_str())) {
        let value = value.to_string().replace(['"', '[', ']'], "");
        let source = if MODELS.contains(&name.as_str()) { references::of_model(&value) } else { String::new() };
        words.push(format!("{} = {value}{source}", name.replace('_', " ")));
    }
    words.extend(arm.search.0.iter().map(|(name, dimension)| format!("{name} searched over {dimension}")));
    words.join(", ")
}

fn budget(analysis: &Analysis<'_>, setup: &Setup) -> String {
    let protocol = analysis.protocol();
    let Protocol { configs, search_seeds, final_seeds, keep, repeats, .. } = *protocol;
    let (configs, seeds) = (counted(configs as usize, "config"), counted(search_seeds as usize, "seed"));
    let search = match protocol.search {
        Strategy::Random => format!("A random search tried {configs} with {seeds} each"),
        Strategy::Halving => format!(
            "Successive halving tried {configs} for a third of their epochs, the best third of those in full, and the best third of those with {seeds}"
        ),
    };
    let fresh = match analysis.axis(|cell| analysis.draws_samples(cell))[..] {
        [true] => "a fresh training sample, search and seeds.",
        [false] => "a fresh search and seeds, on the same training examples.",
        _ => "a fresh search and seeds, and with a fresh training sample at the sizes that do not take every example.",
    };
    let repeated =
        if repeats > 1 { format!(" All this was repeated {repeats} times, each with {fresh}") } else { String::new() };
    let names = Names::of(analysis.results);
    let apart: Vec<String> =
        setup.arms.iter().filter(|arm| arm.seed.is_some()).map(|arm| names.arm_in_sentence(&arm.name)).collect();
    let shared = match apart[..] {
        [] => ", seeds and config draws".into(),
        _ => format!("; the seeds and config draws of {} came from a separate seed", list(&apart, "and")),
    };
    format!(
        "Following Algorithm 1 of the published protocol (Longpre et al., 2020), every arm had the same budget of {}. {search}. The config with the best mean validation score was run with {} in all. We kept the best {keep} by validation score, and report their mean test score with a 95% Student's t interval.{repeated} The arms shared their training samples{shared}.",
        counted(protocol.trials(), "trial"),
        counted(final_seeds as usize, "seed")
    )
}

pub fn schedule(training: &Training) -> String {
    match training.schedule {
        Schedule::Exponential => format!("exponential decay to {} of the rate", setting(training.decay)),
        Schedule::Linear => "linear decay".into(),
        Schedule::Constant => "a constant rate".into(),
    }
}

fn training(model: &ModelSetup, names: &Names<'_>) -> String {
    let ranges: Vec<String> =
        model.search.0.iter().map(|(name, dimension)| format!("{} {dimension}", name.replace('_', " "))).collect();
    if let Some(LinearSetup { ngrams, pooling, max_length }) = model.linear {
        let embeddings = pooling.zip(max_length).map(|(pooling, tokens)| {
            let pooled = match pooling {
                Pooling::Mean => "mean",
                Pooling::Max => "maximum",
                Pooling::First => "first",
                Pooling::Last => "last",
            };
            let source = references::of_model(&model.id);
            format!(
                "the {pooled} of the outputs of {}{source}, which stayed frozen, for at most {tokens} tokens",
                model.id
            )
        });
        let counts =
            ngrams.then(|| "the TF-IDF of word unigrams and bigrams and of character 2-grams to 4-grams".into());
        return format!(
            "The model {} is a logistic regression, or a ridge regression for values, on {}. It was solved to convergence, with an L2 penalty of strength 1/c. The search covered: {}.",
            names.model(&model.name),
            Vec::from_iter(embeddings.into_iter().chain(counts)).join(", and on "),
            ranges.join("; ")
        );
    }
    let Some(training) = &model.training else {
        let rate = if model.search.0.contains_key("learning_rate") { ", the learning rate log-uniformly" } else { "" };
        return format!(
            "We trained {} with code of our own. The search drew at random{rate}: {}.",
            names.model(&model.name),
            ranges.join("; ")
        );
    };
    let fixed_settings = [
        ("batch_size", "batches of", training.batch_size as f64),
        ("warmup", "a warm-up share of", training.warmup),
        ("weight_decay", "weight decay", training.weight_decay),
    ];
    let fixed_settings =
        fixed_settings.iter().filter(|(name, _, value)| *value > 0.0 && !model.search.0.contains_key(*name));
    let mut settings = vec!["Adam".to_owned(), schedule(training), format!("at most {} tokens", training.max_length)];
    settings.extend(fixed_settings.map(|(_, words, value)| format!("{words} {}", setting(*value))));
    settings.extend(training.clip.map(|clip| format!("gradients clipped to a norm of {}", setting(clip))));
    settings.extend(
        training.frozen_layers.map(|count| format!("its embeddings and first {} frozen", counted(count, "layer"))),
    );
    settings.extend(training.linear_head.then(|| "a last layer that started from a logistic regression".into()));
    let drawn = match model.search.0.values().all(|dimension| dimension.values().len() == 1) {
        true => "Its other settings were fixed",
        false => "The search drew the learning rate log-uniformly and the rest uniformly",
    };
    let is_named = model.id.eq_ignore_ascii_case(names.model(&model.name));
    let checkpoint = if is_named { String::new() } else { format!("from {}, ", model.id) };
    format!(
        "We trained {}{}, {checkpoint}which has {} million parameters. It used {}. {drawn}: {}.",
        names.model(&model.name),
        references::of_model(&model.id),
        fixed(model.parameters as f64 / 1e6, 1),
        list(&settings, "and"),
        ranges.join("; ")
    )
}
