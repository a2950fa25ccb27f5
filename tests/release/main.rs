//! What users of the releases 17f358b and 8e80f2c have must keep working: their files, and their programs.

mod api;
mod files;
mod format_2;
#[allow(dead_code, reason = "the other tests use the rest of it")]
#[path = "../cli/workspace.rs"]
mod workspace;

use workspace::Workspace;

/// A folder with everything that `make.py` had a release write.
fn unpacked(archive: &[u8]) -> Workspace {
    let here = Workspace::new();
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(here.path("")).unwrap();
    here
}

fn released() -> Workspace {
    unpacked(include_bytes!("17f358b.tar.gz"))
}
