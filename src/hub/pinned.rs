//! Files whose hashes are known beforehand, downloaded into this program's own cache.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::cache::turn_to_download;
use super::environment::{endpoint, offline, own_cache, variable};
use super::http::{Client, Remote};
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::system::hash;

/// The most that an archive, or one of its members, may unpack to.
const UNPACKED_LIMIT: u64 = 1 << 30;

/// A member's name at the end of its path, and any SHA-256 of its own.
type Member<'a> = (&'a str, Option<&'a str>);

/// The file at `url`, or else those `members` of that archive, in `folder` of the cache. The cache is laid out as a
/// data folder is. `AUGSTUDY_MIRROR` is an address that has every file at `folder`, under its own name.
pub fn fetch(url: &str, published: Option<(u64, &str)>, members: &[Member<'_>], folder: &str) -> Result<Vec<PathBuf>> {
    let (name, place) = (url.rsplit('/').next().unwrap_or(url), own_cache().join("datasets").join(folder));
    let names = members.iter().map(|(name, _)| *name).chain(members.is_empty().then_some(name));
    let paths: Vec<PathBuf> = names.map(|name| place.join(name)).collect();
    let is_whole = || paths.iter().all(|path| path.is_file());
    if is_whole() {
        return Ok(paths);
    }
    if let Some(variable) = offline() {
        return Err(Error::input(format!("{variable} is set")));
    }
    disk::create_folder(&place)?;
    let failed = |error| Error::writing(&place, error);
    let (_lock, partial) = turn_to_download(&place.join(".lock"), &place.join(name))?;
    if is_whole() {
        return Ok(paths);
    }
    let url = match variable("AUGSTUDY_MIRROR") {
        Some(mirror) => format!("{}/{folder}/{name}", mirror.trim_end_matches('/')),
        None if url.starts_with('/') => endpoint() + url,
        None => url.into(),
    };
    Client::from_environment().fetch(&Remote::known(url, published), &partial, name)?;
    if members.is_empty() {
        return fs::rename(&partial, &paths[0]).map(|()| paths.clone()).map_err(failed);
    }
    let unpacked = members.iter().zip(&paths).try_for_each(|(member, path)| unpack(&partial, *member, path));
    fs::remove_file(&partial).map_err(failed)?;
    unpacked.map(|()| paths)
}

/// No name in the archive decides where anything is written.
fn unpack(archive: &Path, (name, published): Member<'_>, path: &Path) -> Result<()> {
    let bytes =
        member(archive, name).map_err(|error| Error::failure(format!("the archive cannot be read: {error}")))?;
    let bytes = bytes.ok_or_else(|| Error::failure(format!("the archive has no {name}")))?;
    if published.is_some_and(|published| published != hash::bytes_digest(&bytes)) {
        return Err(Error::failure(format!("{name} is not the file that was expected")));
    }
    disk::write(path, bytes)
}

fn member(archive: &Path, name: &str) -> std::io::Result<Option<Vec<u8>>> {
    let is_wanted = |path: &Path| path.file_name().is_some_and(|found| found == name);
    let read = |member: &mut dyn Read| {
        let mut bytes = Vec::new();
        match member.take(UNPACKED_LIMIT + 1).read_to_end(&mut bytes)? as u64 {
            ..=UNPACKED_LIMIT => Ok(Some(bytes)),
            _ => Err(std::io::Error::other("it unpacks to more than 1 GiB")),
        }
    };
    if let Ok(mut zip) = zip::ZipArchive::new(File::open(archive)?) {
        for index in 0..zip.len() {
            let mut member = zip.by_index(index)?;
            if member.enclosed_name().is_some_and(|path| is_wanted(&path)) {
                return read(&mut member);
            }
        }
        return Ok(None);
    }
    for member in
        tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?).take(UNPACKED_LIMIT)).entries()?
    {
        let mut member = member?;
        if member.header().entry_type().is_file() && is_wanted(&member.path()?) {
            return read(&mut member);
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn only_the_wanted_member_is_written_and_only_where_it_is_wanted() {
        let folder = tempfile::tempdir().unwrap();
        let members = [("../outside.txt", "no"), ("inner/wanted.txt", "yes")];
        let mut zip = zip::ZipWriter::new(File::create(folder.path().join("zip")).unwrap());
        let packed =
            flate2::write::GzEncoder::new(File::create(folder.path().join("tar")).unwrap(), Default::default());
        let mut tar = tar::Builder::new(packed);
        for (name, text) in members {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(text.as_bytes()).unwrap();
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(text.len() as u64);
            header.set_cksum();
            tar.append(&header, text.as_bytes()).unwrap();
        }
        zip.finish().unwrap();
        tar.into_inner().unwrap().finish().unwrap();

        let (path, right) = (folder.path().join("cache/wanted.txt"), hash::bytes_digest(b"yes"));
        for archive in ["zip", "tar"].map(|name| folder.path().join(name)) {
            assert!(unpack(&archive, ("wanted.txt", Some("0")), &path).is_err() && !path.exists());
            assert!(unpack(&archive, ("absent.txt", None), &path).is_err());
            unpack(&archive, ("wanted.txt", Some(&right)), &path).unwrap();
            assert_eq!(fs::read(&path).unwrap(), b"yes");
            fs::remove_file(&path).unwrap();
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
        }
    }
}
