//! What flags and data change in a study: its protocol, its metric, and the arms that uneven classes call for.

use super::arm::{Arm, BASELINE, default_arms};
use super::{Dimension, Kind, MOST_DRAWS, Method, Metric, ModelSpec, Protocol, Search, Sizes, Study, TrainSize};
use crate::options::Classes;
use crate::system::error::{Error, Result};

impl Study {
    /// The study's protocol. A study of BoBA counts as the paper's.
    pub fn protocol(&self) -> Kind {
        self.protocol.kind
    }

    /// This study under another protocol, with that protocol's default budget and its own margin.
    ///
    /// A study that has no file takes sizes and ranges that suit rounds, and keeps those if it is changed back.
    pub fn with_protocol(mut self, kind: Kind) -> Result<Self> {
        if kind == self.protocol.kind {
            return Ok(self);
        }
        if self.boba.is_some() {
            return Err(Error::input("a study of BoBA has a protocol of its own").help("leave --protocol out"));
        }
        let budget = if kind == Kind::Rounds { Protocol::of_rounds() } else { Protocol::default() };
        self.protocol = Protocol { margin: self.protocol.margin, ..budget };
        if self.scratch && kind == Kind::Rounds {
            self.protocol = Protocol { configs: 4, ..self.protocol };
            let is_quickstart = self.sizes != Sizes::Quick;
            self.sizes = if is_quickstart { vec![TrainSize::Rows(QUICKSTART_SIZE)].into() } else { Sizes::NearlyAll };
            self.search = Search::of([("dose", Dimension::List(vec![1.0, 2.0]))]);
        }
        if self.has_default_arms {
            let written = |name: &str| self.arms.iter().find(|arm| arm.name == name).cloned();
            let arm = |name: &&str| written(name).map_or_else(|| Method::named(name).map(Arm::plain), Ok);
            self.arms = default_arms(kind, self.names_control).iter().map(arm).collect::<Result<_>>()?;
        }
        self.check_protocol().map(|()| self)
    }

    /// This study with the metric of that name for every dataset, such as `accuracy` or `macro_f1`.
    pub fn with_metric(mut self, name: &str) -> Result<Self> {
        let known = crate::options::choices::<super::TaskKind>().into_iter().flat_map(|task| task.metrics());
        let known: Vec<Metric> = crate::stats::order::distinct(known.copied());
        let metric = known.iter().find(|metric| metric.to_string() == name.to_lowercase().replace('-', "_"));
        let unknown = || Error::unknown("metric", name, &known.iter().map(ToString::to_string).collect::<Vec<_>>());
        let metric = *metric.ok_or_else(unknown)?;
        self.datasets.iter_mut().for_each(|dataset| dataset.metric = Some(metric));
        Ok(self)
    }

    /// This study with every model reading at most so many tokens of a text.
    pub fn with_max_length(mut self, tokens: usize) -> Result<Self> {
        self.models.iter_mut().for_each(|model| model.max_length = Some(tokens));
        self.models.iter().try_for_each(ModelSpec::check).map(|()| self)
    }

    /// This study with the two plain remedies for uneven classes, which an augmenter has to beat.
    pub(crate) fn with_balancing_arms(&self) -> Self {
        let mut oversample = Arm { name: "oversample".into(), ..Arm::plain(Method::Duplicate) };
        let mut weighted = Arm { name: "weighted".into(), ..Arm::plain(Method::None) };
        (oversample.settings.classes, weighted.settings.class_weights) = (Some(Classes::Rare), true);
        Self { arms: [&self.arms[..], &[oversample, weighted]].concat(), ..self.clone() }
    }

    pub(super) fn check_protocol(&self) -> Result<()> {
        if self.protocol.kind == Kind::Rounds
            && (self.arms.len() < 2 || self.arms.iter().all(|arm| arm.name != BASELINE))
        {
            return Err(Error::input("rounds need the arm \"none\", and another arm to set against it")
                .help("list both under `augmentations`, or use the protocol \"paper\""));
        }
        if self.protocol.kind == Kind::Rounds && self.protocol.configs > MOST_DRAWS {
            return Err(
                Error::input("`configs` is out of range").help(format!("under rounds, set it to at most {MOST_DRAWS}"))
            );
        }
        Ok(())
    }
}

/// The quickstart's training examples under rounds.
const QUICKSTART_SIZE: usize = 100;
