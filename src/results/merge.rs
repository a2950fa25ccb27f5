//! Joins the shards of one study, and refuses folders of different studies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::journal::{Entry, Provenance};
use super::manifest::describe_change;
use super::{Folder, Manifest, Origin, Results};
use crate::study::{Cell, Precision};
use crate::system::error::{Error, Result};

/// The most differences that a refusal lists.
const SHOWN: usize = 4;

impl Results {
    /// Joins the results of one study that was run in parts into its folder under `root`, which may be a part.
    ///
    /// It is an error, and nothing is written, if the parts or that folder hold different studies.
    pub fn merge(parts: &[PathBuf], root: &Path) -> Result<Self> {
        let opened: Vec<Self> = parts.iter().map(Self::open).collect::<Result<_>>()?;
        let name = opened.first().ok_or_else(|| Error::input("there is nothing to merge"))?.name().to_owned();
        let folder = Folder::at(&root.join(&name));
        let present = folder.manifest()?.map(|_| Self::open(folder.path())).transpose()?;

        let paths = parts.iter().map(PathBuf::as_path).chain([folder.path()]);
        let all: Vec<(&Self, &Path)> = opened.iter().chain(&present).zip(paths).collect();
        for (nth, &(part, path)) in all.iter().enumerate() {
            if part.manifest.origin != Origin::Measured || part.name() != name {
                return Err(Error::input(format!("{} is no shard of the study {name}", path.display()))
                    .help("merge only what `augstudy run` made of one study"));
            }
            all[..nth].iter().try_for_each(|&earlier| check_same(earlier, (part, path)))?;
        }

        let (cpu_bf16, mut entries) = (all.iter().find_map(|(part, _)| part.cpu_bf16()), Vec::new());
        for Self { mut manifest, trials, aside, extras, .. } in opened {
            let provenance = Provenance { hardware: manifest.hardware.clone(), ..Provenance::default() };
            entries
                .extend(trials.into_iter().chain(aside).map(|trial| Entry { trial, provenance: provenance.clone() }));
            manifest.cpu_bf16 = cpu_bf16.unwrap_or(manifest.cpu_bf16);
            folder.begin(manifest)?;
            folder.update_extras(|stored| stored.absorb(extras))?;
        }
        folder.fold_with(&entries)?;
        Self::open(folder.path())
    }

    /// Whether its CPU trials could multiply in bf16. `None` if it has no such trials.
    fn cpu_bf16(&self) -> Option<bool> {
        self.trials.iter().any(|trial| trial.device.as_deref() == Some("cpu")).then_some(self.manifest.cpu_bf16)
    }
}

fn check_same((first, first_path): (&Results, &Path), (second, second_path): (&Results, &Path)) -> Result<()> {
    // A cell that the study has since dropped still has its trials, which must not be mixed either.
    let trained = first.trials.iter().chain(&second.trials).map(|trial| &trial.key.cell);
    let cells: BTreeSet<&Cell> = first.manifest.study.cells.iter().chain(trained).collect();
    let mut differences = design_differences(&first.manifest, &second.manifest);
    differences.extend(second.manifest.changes_since(&first.manifest, cells));
    let mut models = first.manifest.study.setup.iter().flat_map(|setup| &setup.models);
    if models.any(|model| model.training.as_ref().is_some_and(|training| training.precision == Precision::Bf16))
        && first.cpu_bf16().zip(second.cpu_bf16()).is_some_and(|(first, second)| first != second)
    {
        differences.push("one was trained on a CPU in bf16, and the other in f32".into());
    }
    if differences.is_empty() {
        return Ok(());
    }
    if differences.len() > SHOWN {
        let more = differences.split_off(SHOWN).len();
        differences.push(format!("and {more} more"));
    }
    let [first, second] = [first_path, second_path].map(Path::display);
    Err(Error::input(format!("{first} and {second} hold different studies")).found(differences.join("; ")).help(
        "merge only shards of one study file, into a folder that holds no other. If that file has grown since a \
         folder was made, update the folder with `augstudy run FILE --until prepare --results DIR`",
    ))
}

/// How the two studies differ in what they train and in what they conclude from it.
fn design_differences(first: &Manifest, second: &Manifest) -> Vec<String> {
    let mut differences = Vec::new();
    for (own, other, which) in [(first, second, "first"), (second, first, "second")] {
        let known: BTreeSet<&Cell> = other.study.cells.iter().collect();
        let lone = own.study.cells.iter().find(|cell| !known.contains(cell));
        differences.extend(lone.map(|cell| format!("only the {which} has the cell {cell}")));
    }
    describe_change("the study", &first.study.rules(), &second.study.rules(), &mut differences);
    differences
}
