//! The studies that need no file: the quickstart, and the same on a user's data.

use std::path::PathBuf;

use super::names::{last_part, stem};
use super::{
    Arm, DatasetSpec, Dimension, Layout, Method, ModelSpec, Protocol, Search, Sizes, SplitSpec, Study, TrainSize,
};

const BERT_TINY: &str = "google/bert_uncased_L-2_H-128_A-2";
/// BERT-tiny's learning rates for about a hundred examples.
const TINY_RATES: [f64; 2] = [6e-4, 1.2e-3];

impl Study {
    /// BERT-tiny on the built-in task, telling the topic of a WordNet definition, with a budget of a minute or two.
    pub fn quickstart() -> Self {
        let dataset = DatasetSpec { name: "wordnet-topics".into(), ..DatasetSpec::default() };
        Self { sizes: vec![TrainSize::Rows(100), TrainSize::Rows(300)].into(), ..Self::quick("quickstart", dataset) }
    }

    /// The quickstart's arms and budget on the examples in `paths`. The study is named after the first.
    pub fn of_files(paths: &[PathBuf], layout: &Layout) -> Self {
        let name = paths.first().map_or_else(|| "data".into(), |path| stem(path));
        let dataset =
            DatasetSpec { name: name.clone(), paths: paths.to_vec(), layout: layout.clone(), ..DatasetSpec::default() };
        Self::quick(&name, dataset)
    }

    /// This study with the model `id`, a hub id or a folder, in place of its own. The name changes with it.
    #[must_use]
    pub fn with_model(self, id: &str) -> Self {
        if self.models.iter().all(|model| model.id == id) {
            return self;
        }
        let model = quick_model(id);
        Self { name: format!("{}-{}", self.name, model.name), models: vec![model], ..self }
    }

    /// A model's own ranges, for training on so many examples with one label or value each.
    ///
    /// A study of a whole file may have many examples. BERT-tiny's rates for a hundred are then too high: they cost
    /// accuracy, and make the rounds noisy. So they fall with the fourth root of the number, to half at 1,600.
    pub(crate) fn search_of(&self, model: &ModelSpec, examples: usize) -> Search {
        if self.sizes != Sizes::NearlyAll || model.id != BERT_TINY {
            return model.search.clone();
        }
        let share = (100.0 / examples.max(100) as f64).sqrt().sqrt();
        let rates = TINY_RATES.map(|rate| (rate * share * 1e5).round() / 1e5);
        model.search.under(&Search::of([("learning_rate", Dimension::Range(rates))]))
    }

    fn quick(name: &str, dataset: DatasetSpec) -> Self {
        Self {
            name: name.to_owned(),
            seed: 1,
            sizes: Sizes::Quick,
            arms: [Method::None, Method::Duplicate, Method::Eda].map(Arm::plain).into(),
            has_default_arms: true,
            names_control: false,
            compare: Vec::new(),
            datasets: vec![dataset],
            models: vec![quick_model(BERT_TINY)],
            split: SplitSpec::default(),
            protocol: Protocol { configs: 6, search_seeds: 2, final_seeds: 8, keep: 4, ..Protocol::default() },
            search: Search::of([("epochs", Dimension::Range([6.0, 10.0]))]),
            answering: Default::default(),
            boba: None,
            slurm: Default::default(),
            save_best: false,
            checkpoint_seconds: super::CHECKPOINT_SECONDS,
            store_text: true,
            note: None,
            titles: Default::default(),
            scratch: true,
            searches_apart: false,
        }
    }
}

fn quick_model(id: &str) -> ModelSpec {
    // Small samples need small batches: at the paper's 50, a hundred examples give two steps an epoch.
    // Six configs cannot search a wide range, and their luck would swamp any effect.
    let search =
        if id == BERT_TINY { Search::of([("learning_rate", Dimension::Range(TINY_RATES))]) } else { Search::default() };
    ModelSpec { id: id.to_owned(), name: last_part(id), batch_size: Some(16), search, ..ModelSpec::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::Kind;

    #[test]
    fn only_rounds_on_a_whole_file_lower_bert_tinys_rates() {
        let rates = |study: &Study, examples| study.search_of(&study.models[0], examples).0.remove("learning_rate");
        let range = |low, high| Some(Dimension::Range([low, high]));
        let paper = Study::of_files(&["reviews.csv".into()], &Layout::default());
        let rounds = paper.clone().with_protocol(Kind::Rounds).unwrap();
        assert_eq!([40, 100].map(|examples| rates(&rounds, examples)), [range(6e-4, 1.2e-3), range(6e-4, 1.2e-3)]);
        assert_eq!([480, 1600].map(|examples| rates(&rounds, examples)), [range(4.1e-4, 8.1e-4), range(3e-4, 6e-4)]);
        assert_eq!(rates(&paper, 1600), range(6e-4, 1.2e-3));
        assert_eq!(rates(&rounds.with_model("cnn"), 1600), None);
    }
}
