//! What `[boba]` settles for the rest of a study file.

use std::path::Path;

use super::raw::RawStudy;
use crate::study::{Method, Protocol, RATES, Schedule, Sizes, TrainSize, locate};
use crate::system::error::{Error, Result};

/// Gives a study of BoBA its one arm and its one size, and all of its data.
pub fn settle(raw: &mut RawStudy, folder: &Path) -> Result<()> {
    let Some(boba) = &mut raw.boba else { return Ok(()) };
    let unused = [
        ("sizes", raw.sizes != Sizes::Paper),
        ("augmentations", raw.augmentations.is_some()),
        ("protocol", raw.protocol != Protocol::default()),
        ("search", !raw.search.0.is_empty() || raw.model.iter().any(|model| !model.search.0.is_empty())),
        ("domains", raw.dataset.iter().any(|dataset| !dataset.domains.is_empty())),
        ("command", raw.model.iter().any(|model| model.command.is_some())),
        ("batch_size", raw.model.iter().any(|model| model.batch_size.is_some())),
    ];
    if let Some((key, _)) = unused.iter().find(|(_, given)| *given) {
        return Err(Error::input(format!("`{key}` has no use in a study of BoBA"))
            .about(key)
            .help("set each stage under [boba.stage1] to [boba.stage4]"));
    }
    let [model] = &mut raw.model[..] else {
        return Err(Error::input("a study of BoBA has one `model`")
            .about("model")
            .help("give each model a study of its own"));
    };
    model.schedule.get_or_insert(Schedule::Constant);
    boba.starts_mut().for_each(|id| *id = locate(id, folder));
    let arm = raw.augmentation.entry(Method::Boba.name()).or_default();
    if arm.seed.is_some() {
        return Err(Error::input("an arm's `seed` has no use in a study of BoBA")
            .about("seed")
            .help("set the study's own seed"));
    }
    if let Some(key) =
        RATES.iter().find(|key| arm.settings.contains_key(**key)).or((!arm.search.0.is_empty()).then_some(&"search"))
    {
        return Err(Error::input(format!("`{key}` is set for each stage"))
            .about(key)
            .help("move it under [boba.stage1] to [boba.stage4]"));
    }
    if boba.translates() {
        arm.settings.insert("back_translation".into(), 1.0.into());
    }
    (raw.augmentations, raw.sizes) = (Some(vec![Method::Boba.name()]), vec![TrainSize::Full].into());
    raw.protocol = Protocol {
        configs: 1,
        search_seeds: 1,
        final_seeds: boba.seeds.clamp(1, 10_000),
        keep: boba.seeds.clamp(1, 10_000),
        margin: boba.margin,
        ..raw.protocol
    };
    raw.checkpoint_seconds = boba.checkpoint_seconds.or(raw.checkpoint_seconds);
    raw.split.pool.get_or_insert(usize::MAX);
    Ok(())
}
