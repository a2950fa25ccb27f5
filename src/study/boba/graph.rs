//! Which stages a study's variants need, and what each starts from.

use super::settings::{Boba, Settings};
use super::stages::{BASELINE_STAGE, BobaDesign, Form, Group, MAIN_STAGE, Stage};

/// Every stage that there could be, each with the variant that asks for it.
struct Graph(Vec<(&'static str, Stage)>);

impl Graph {
    fn add(
        &mut self,
        (step, name): (u8, &str),
        (form, parents): (Form, &[String]),
        datasets: &[String],
        settings: Settings,
    ) -> &mut Self {
        let (start, config) = (settings.start, settings.numbers.into());
        // A checkpoint stands for whatever the stage would have made of its parents.
        let (form, parents) = match form {
            _ if start.is_none() => (form, parents.into()),
            Form::Adversarial => (form, Vec::new()),
            _ => (Form::Same, Vec::new()),
        };
        self.0.push((
            "",
            Stage {
                name: name.into(),
                step,
                row: None,
                scored: false,
                form,
                parents,
                start,
                datasets: datasets.into(),
                config,
            },
        ));
        self
    }

    /// Makes the last stage a row.
    fn row(&mut self, variant: &'static str, group: Group, title: impl Into<String>) {
        if let Some(last) = self.0.last_mut() {
            (last.0, last.1.row, last.1.scored) = (variant, Some((group, title.into())), true);
        }
    }
}

impl Boba {
    /// For the model of this name, which has so many `blocks`.
    pub fn design(&self, model: &str, blocks: usize) -> BobaDesign {
        let is_asked =
            |variant: &str| self.variants.as_ref().is_none_or(|asked| asked.iter().any(|name| name == variant));
        let stages = self
            .graph(blocks)
            .0
            .into_iter()
            .map(|(variant, stage)| Stage { row: stage.row.filter(|_| is_asked(variant)), ..stage });
        let (in_domain, out_of_domain) = (self.in_domain.clone(), self.out_of_domain.clone());
        let mut design =
            BobaDesign { model: model.into(), seeds: self.seeds, in_domain, out_of_domain, stages: stages.collect() };
        let rows = design.stages.iter().filter(|stage| stage.row.is_some());
        let needed: Vec<String> = rows.flat_map(|row| design.lineage(row)).map(|stage| stage.name.clone()).collect();
        design.stages.retain(|stage| needed.contains(&stage.name));
        design
    }

    fn graph(&self, blocks: usize) -> Graph {
        use Form::{Adversarial, Average, EncoderGate, MlpGate, Same};
        use Group::{Controls, Proposals, Table1, Table3};
        let (inside, outside, mut graph) = (&self.in_domain, &self.out_of_domain, Graph(Vec::new()));
        let named = |prefix: &str, domains: &[String]| -> Vec<String> {
            domains.iter().map(|domain| format!("{prefix}-{domain}")).collect()
        };
        let (only, experts, plain_experts) =
            (named("only", inside), named("expert", outside), named("plain-expert", outside));
        let (one, plain) = (std::slice::from_ref::<String>, Settings::without_augmentation);
        let untrained = || Settings::default().with("epochs", 0.0).with("dose", 0.0);
        let frozen = |settings: Settings| settings.with("frozen_experts", 1.0);
        let blocks = self.frozen_blocks.unwrap_or(blocks.div_ceil(2)).min(blocks);
        let partly_frozen = |settings: Settings| settings.with("frozen_blocks", blocks as f64);

        graph.add((1, BASELINE_STAGE), (Same, &[]), inside, plain(self.stage1())).row("baseline", Table1, "Baseline");
        for (name, domain) in only.iter().zip(inside) {
            graph.add((1, name), (Same, &[]), one(domain), plain(self.stage1())).row(
                "only",
                Table1,
                format!("{domain} only"),
            );
        }
        let gating = frozen(Settings { start: None, ..self.stage3() });
        graph.add((3, "mlp-gate"), (MlpGate, &only), inside, gating).row("mlp-gate", Table1, "Mixture, MLP gate");
        let opposed = plain(self.stage1()).with("adversary", self.adversary.unwrap_or(0.1));
        graph.add((1, "adversarial"), (Adversarial, &[]), inside, opposed).row(
            "adversarial",
            Table1,
            "Adversarial training",
        );

        // The poster's four stages, and the same without augmentation, where M is the baseline.
        graph.add((1, "m"), (Same, &[]), inside, self.stage1()).row("m", Table3, "M");
        for ((name, plain_name), domain) in experts.iter().zip(&plain_experts).zip(outside) {
            let settings = self.stage2(Some(domain));
            graph.add((2, plain_name), (Same, &[BASELINE_STAGE.into()]), one(domain), plain(settings.clone()));
            graph.add((2, name), (Same, &["m".into()]), one(domain), settings).row(
                "expert",
                Table3,
                format!("Expert, {domain}"),
            );
        }
        graph.add((3, "stage3-frozen"), (EncoderGate, &experts), inside, frozen(self.stage3()));
        graph.add((4, "frozen"), (Same, &["stage3-frozen".into()]), outside, frozen(self.stage4())).row(
            "frozen",
            Table3,
            "Mixture, frozen experts",
        );
        graph.add((3, "stage3-plain"), (EncoderGate, &plain_experts), inside, plain(self.stage3()));
        graph.add((4, "boba-plain"), (Same, &["stage3-plain".into()]), outside, plain(self.stage4())).row(
            "boba-plain",
            Table3,
            "Mixture, no augmentation",
        );
        graph.add((3, "stage3"), (EncoderGate, &experts), inside, self.stage3());
        graph.add((4, MAIN_STAGE), (Same, &["stage3".into()]), outside, self.stage4()).row("boba", Table3, "BoBA");

        graph.add((3, "stage3-blocks"), (EncoderGate, &experts), inside, partly_frozen(self.stage3()));
        graph.add((4, "frozen-blocks"), (Same, &["stage3-blocks".into()]), outside, partly_frozen(self.stage4()));
        graph.row(
            "frozen-blocks",
            Proposals,
            format!("BoBA, {blocks} frozen {}", if blocks == 1 { "block" } else { "blocks" }),
        );
        let penalised = self.stage4().with("length_loss", self.length_loss.unwrap_or(0.1));
        graph.add((4, "length-loss"), (Same, &["stage3".into()]), outside, penalised).row(
            "length-loss",
            Proposals,
            "BoBA, length in the loss",
        );
        let penalised = untrained().with("length_penalty", self.length_penalty.unwrap_or(0.1));
        graph.add((4, "length-decoding"), (Same, &[MAIN_STAGE.into()]), &[], penalised).row(
            "length-decoding",
            Proposals,
            "BoBA, length in decoding",
        );

        graph.add((2, "pooled"), (Same, &["m".into()]), outside, self.stage2(None)).row(
            "pooled",
            Controls,
            "M, all domains pooled",
        );
        graph.add((2, "pooled-plain"), (Same, &["m".into()]), outside, plain(self.stage2(None)));
        graph.row("pooled-plain", Controls, "M, pooled, not augmented");
        graph.add((2, "average"), (Average, &experts), &[], untrained()).row(
            "average",
            Controls,
            "Average of the experts",
        );
        graph.add((1, "untrained"), (Same, &[]), &[], untrained()).row("untrained", Controls, "Untrained");
        graph
    }
}

#[cfg(test)]
mod tests {
    use super::super::settings::VARIANTS;
    use super::*;

    fn design(more: &str) -> BobaDesign {
        let domains = "in_domain = ['a', 'b']\nout_of_domain = ['race', 'relation_extraction', 'duorc']\n";
        toml::from_str::<Boba>(&format!("{domains}{more}")).unwrap().design("m", 6)
    }

    #[test]
    fn the_defaults_are_the_posters_table_2() {
        let design = design("");
        let row = |name| {
            ["batch_size", "learning_rate", "epochs", "gamma", "beta"]
                .map(|key| design.stage(name).unwrap().setting(key))
        };
        assert_eq!(row("expert-race"), [64.0, 8e-7, 3.0, 0.0, 0.3]);
        assert_eq!(row("expert-relation_extraction"), [32.0, 1e-5, 3.0, 0.4, 0.9]);
        assert_eq!(row("expert-duorc"), [32.0, 1e-5, 3.0, 0.5, 0.7]);
        assert_eq!(row("boba"), [16.0, 3e-6, 1.0, 0.9, 0.8]);
        let unaugmented = design.lineage(design.stage("boba-plain").unwrap());
        assert!(unaugmented.len() == 6 && unaugmented.iter().all(|stage| stage.setting("dose") == 0.0));
    }

    #[test]
    fn only_what_a_variant_needs_is_planned_and_a_checkpoint_replaces_what_came_before() {
        let names = |more| design(more).stages.into_iter().map(|stage| stage.name).collect::<Vec<_>>().join(" ");
        assert_eq!(names("variants = ['boba']"), "m expert-race expert-relation_extraction expert-duorc stage3 boba");
        assert_eq!(names("variants = ['boba']\nstage3.start = 'saved'"), "stage3 boba");
        assert!(VARIANTS.iter().all(|variant| {
            design(&format!("variants = ['{variant}']")).stages.iter().any(|stage| stage.row.is_some())
        }));
    }
}
