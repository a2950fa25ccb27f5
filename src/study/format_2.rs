//! Rounds that were begun under format 2 go on under the settings that they were begun with.

use super::{Design, Kind, Search, Study};

impl Design {
    /// Whether it is a measured study of rounds in which each arm has a search, and so a recipe, of its own.
    pub fn searches_apart(&self) -> bool {
        self.protocol.kind == Kind::Rounds && self.setup.is_some() && self.tunings.is_empty()
    }
}

impl Study {
    /// This study with the `stored` design's values in place of the defaults, if that design needs them. Whatever the
    /// user wrote stays, so a change to it is still noticed.
    pub(crate) fn continuing(&self, stored: &Design) -> Option<Self> {
        let setup = stored.setup.as_ref().filter(|_| stored.searches_apart() && self.protocol.kind == Kind::Rounds)?;
        let mut study = Self { searches_apart: true, has_default_arms: false, ..self.clone() };
        if self.has_default_arms {
            let written = |name: &String| self.arms.iter().find(|arm| arm.name == *name);
            study.arms = setup.arms.iter().map(|arm| written(&arm.name).unwrap_or(arm).clone()).collect();
        }
        for dataset in &mut study.datasets {
            let stored = setup.datasets.iter().find(|stored| stored.name == dataset.name);
            dataset.metric = dataset.metric.or(stored.map(|stored| stored.metric));
        }
        if self.scratch {
            study.protocol = stored.protocol;
            let epochs = setup.models.first().and_then(|model| model.search.0.get("epochs"));
            study.search =
                epochs.map_or_else(Search::default, |own| Search::of([("epochs", own.clone())])).under(&self.search);
        }
        Some(study)
    }
}
