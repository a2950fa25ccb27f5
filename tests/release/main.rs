//! What users of the release 17f358b have must keep working: their files, and their programs.

mod api;
mod files;
#[allow(dead_code, reason = "the other tests use the rest of it")]
#[path = "../cli/workspace.rs"]
mod workspace;

use workspace::Workspace;

/// A folder with everything that `make.py` had the release write.
fn released() -> Workspace {
    let here = Workspace::new();
    let archive = flate2::read::GzDecoder::new(&include_bytes!("17f358b.tar.gz")[..]);
    tar::Archive::new(archive).unpack(here.path("")).unwrap();
    here
}
