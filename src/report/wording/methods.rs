//! The methods paragraphs: the budget, ranges, seeds and compute that a reproducibility checklist asks for.

use super::verdicts::coverage;
use crate::analysis::Analysis;
use crate::report::names::metric_name;
use crate::report::number::{fixed, setting};
use crate::report::units::{test_remark, validation_remark};
use crate::results::{Origin, Results};
use crate::study::{Arm, DatasetSetup, ModelSetup, Protocol, Schedule, Setup, Strategy, Training};
use crate::text::prose::{count, counted, list};

/// Where the numbers come from.
pub fn provenance(analysis: &Analysis<'_>) -> String {
    let (results, trials) = (analysis.results, counted(analysis.results.trials.len(), "trial"));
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
    let manifest = &analysis.results.manifest;
    let mut paragraphs = match (&manifest.study.setup, analysis.origin()) {
        (Some(setup), _) => vec![
            data_and_arms(setup),
            budget(analysis, setup),
            setup.models.iter().map(training).collect::<Vec<_>>().join(" "),
        ],
        (None, Origin::Published) => {
            return vec!["The cells are as printed. Everything else here is computed from them.".into()];
        }
        (None, _) => vec![imported(analysis)],
    };
    paragraphs.extend(coverage(analysis).map(|coverage| {
        format!("Each difference between two arms has a 95% interval of its own, from variance components that are added with Satterthwaite's degrees of freedom, and never narrower than Student's t interval over the seeds or any repeats alone. {coverage}")
    }));
    paragraphs.extend(compute(analysis.results));
    paragraphs
}

fn imported(analysis: &Analysis<'_>) -> String {
    let datasets = analysis.axis(|cell| &cell.dataset);
    let unvalidated: Vec<_> = datasets.iter().filter(|name| analysis.objective(name).validation.is_none()).collect();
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

/// What measured trials took.
pub fn compute(Results { manifest, trials, .. }: &Results) -> Option<String> {
    let (hardware, setup) = (manifest.hardware.as_ref()?, manifest.study.setup.as_ref()?);
    let seconds: f64 = trials.iter().filter_map(|trial| trial.seconds).sum();
    let time = if seconds < 5400.0 {
        format!("{} minutes", fixed(seconds / 60.0, 1))
    } else {
        format!("{} hours", fixed(seconds / 3600.0, 1))
    };
    let version = manifest.versions.get("augstudy").map_or("", String::as_str);
    Some(format!(
        "The {} took {time} in all, each on one core or GPU, on {hardware}. They were run with augstudy {version}, and every random draw follows from the seed {}.",
        counted(trials.len(), "trial"),
        setup.seed
    ))
}

fn data_and_arms(setup: &Setup) -> String {
    let dataset = |DatasetSetup { name, metric, train, validation, test, .. }: &DatasetSetup| {
        let metric = metric.to_string();
        format!(
            "{name} ({} training, {} validation and {} test examples; {})",
            count(*train),
            count(*validation),
            count(*test),
            metric_name(Some(&metric))
        )
    };
    let (datasets, arms): (Vec<String>, Vec<String>) =
        (setup.datasets.iter().map(dataset).collect(), setup.arms.iter().map(arm).collect());
    format!(
        "We compare {} on {}. Each training sample lies inside the next larger. An arm at dose d adds d rows for each example of the sample, drawn afresh for each seed; validation and test examples are never augmented.",
        list(&arms, "and"),
        list(&datasets, "and")
    )
}

fn arm(arm: &Arm) -> String {
    let settings = arm
        .settings
        .given()
        .into_iter()
        .filter(|(name, _)| !["classes", "class_weights"].contains(&name.as_str()))
        .map(|(name, value)| format!("; {name} {}", value.to_string().replace(['"', '[', ']'], "")));
    let searched = arm.search.0.iter().map(|(name, dimension)| format!("; {name} searched over {dimension}"));
    format!("{} ({}{})", arm.name, arm.description(), settings.chain(searched).collect::<String>())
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
    let apart: Vec<&str> = setup.arms.iter().filter(|arm| arm.seed.is_some()).map(|arm| &arm.name[..]).collect();
    let shared = match apart[..] {
        [] => ", seeds and config draws".into(),
        _ => format!("; the seeds and config draws of {} followed from a seed set apart", list(&apart, "and")),
    };
    format!(
        "Following Algorithm 1 of Longpre et al. (2020), every arm had the same budget of {}. {search}. The config with the best mean validation score was run with {} in all. We kept the best {keep} by validation score, and report their mean test score with a 95% Student's t interval.{repeated} The arms shared their training samples{shared}.",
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

fn training(model: &ModelSetup) -> String {
    let training = &model.training;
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
    let ranges: Vec<String> =
        model.search.0.iter().map(|(name, dimension)| format!("{} {dimension}", name.replace('_', " "))).collect();
    format!(
        "We trained {} ({} million parameters) with {}. The search drew the learning rate log-uniformly and the rest uniformly: {}.",
        model.id,
        fixed(model.parameters as f64 / 1e6, 1),
        list(&settings, "and"),
        ranges.join("; ")
    )
}
