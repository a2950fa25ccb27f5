//! What flags and data change in a study: its protocol, its metric, and the arms that uneven classes call for.

use super::arm::{Arm, BASELINE, CONTROL, default_arms};
use super::{Kind, MOST_DRAWS, Method, Metric, ModelSpec, Protocol, Study};
use crate::options::Function;
use crate::system::error::{Error, Result};

impl Study {
    /// This study under `kind`. If that is another protocol, the study takes its default budget, and keeps its margin.
    pub fn with_protocol(mut self, kind: Kind) -> Result<Self> {
        self.has_default_protocol = false;
        if kind == self.protocol.kind {
            return Ok(self);
        }
        if self.boba.is_some() {
            return Err(Error::input("a study of BoBA has a protocol of its own").help("leave --protocol out"));
        }
        let budget = if kind == Kind::Rounds { Protocol::of_rounds() } else { Protocol::default() };
        self.protocol = Protocol { margin: self.protocol.margin, ..budget };
        if self.scratch {
            self = self.quick_under(kind);
        }
        if self.has_default_arms {
            let written = |name: &str| self.arms.iter().find(|arm| arm.name == name).cloned();
            let arm = |name: &&str| written(name).map_or_else(|| Method::named(name).map(Arm::plain), Ok);
            let given = self.arms.iter().filter(|arm| arm.settings.function.is_some()).cloned().map(Ok);
            self.arms = default_arms(kind, self.names_control).iter().map(arm).chain(given).collect::<Result<_>>()?;
        }
        self.check_protocol().map(|()| self)
    }

    /// This study of rounds with exactly so many for every arm, which gives gains that are free of bias.
    pub fn with_rounds(mut self, count: u32) -> Result<Self> {
        self.protocol = Protocol { rounds: Some(count), max_rounds: count, half_width: None, ..self.protocol };
        self.has_default_protocol = false;
        self.protocol.check().map(|()| self)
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

    /// This study with one more arm, whose rows `rewrite` makes from a text and a seed. The same text and seed must give
    /// the same row. It takes no tagged sentences or questions, and of a pair it gets one text at random.
    ///
    /// ```
    /// let shouted = augstudy::Study::quickstart().with_augmenter("shout", |text, _seed| Ok(text.to_uppercase()))?;
    /// # Ok::<(), augstudy::Error>(())
    /// ```
    pub fn with_augmenter(
        mut self,
        name: &str,
        rewrite: impl Fn(&str, u64) -> Result<String> + Send + Sync + 'static,
    ) -> Result<Self> {
        let is_taken = self.arms.iter().any(|arm| arm.name == name) || [BASELINE, CONTROL].contains(&name);
        if is_taken || name.trim().is_empty() || self.boba.is_some() {
            return Err(Error::input(format!("the study cannot have a further arm called {name:?}"))
                .help("give it a name that no other arm has, in a study that is not of BoBA"));
        }
        let mut arm = Arm { name: name.into(), ..Arm::plain(Method::Command) };
        arm.settings.function = Some(Function(std::sync::Arc::new(rewrite)));
        self.arms.push(arm);
        Ok(self)
    }

    /// This study with the two plain remedies for uneven classes, which an augmenter has to beat.
    pub(crate) fn with_balancing_arms(&self) -> Self {
        let more = ["oversample", "weighted"].into_iter().filter_map(Arm::balancing);
        Self { arms: self.arms.iter().cloned().chain(more).collect(), ..self.clone() }
    }

    pub(crate) fn check_protocol(&self) -> Result<()> {
        if self.protocol.kind == Kind::Rounds && self.arms.iter().all(|arm| arm.name != BASELINE) {
            return Err(Error::input("rounds need the arm \"none\", to set the others against")
                .help("list it under `augmentations`, or use the protocol \"paper\""));
        }
        let can_race = self.protocol.kind == Kind::Rounds && self.models.len() == 1 && self.datasets.len() == 1;
        if self.models.iter().any(ModelSpec::is_auto) && !can_race && !self.scratch {
            return Err(Error::input("the model \"auto\" must be the only one, in a study of rounds on one dataset")
                .about("auto")
                .help("give the `id` of a model, such as one that an earlier race chose"));
        }
        if self.protocol.kind == Kind::Rounds && self.protocol.configs > MOST_DRAWS {
            return Err(Error::input("`configs` is out of range")
                .about("configs")
                .help(format!("under rounds, set it to at most {MOST_DRAWS}")));
        }
        Ok(())
    }
}
