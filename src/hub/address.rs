//! The names of things on the Hub: ids, revisions and `hf://` addresses. Each is checked here, because each becomes
//! a path in the cache.

use crate::system::error::{Error, Result};

/// The branch that is read when no revision is given.
pub const MAIN: &str = "main";

/// One file of a dataset on the Hub.
#[derive(Debug, PartialEq, Eq)]
pub struct Address<'a> {
    pub id: String,
    pub revision: String,
    pub file: &'a str,
}

impl<'a> Address<'a> {
    /// `address` is `datasets/OWNER/NAME/PATH`, where `NAME@REVISION` may pin a revision.
    pub fn parse(address: &'a str) -> Result<Self> {
        Self::split(address)
            .filter(|it| is_id(&it.id) && is_plain_path(&it.revision) && is_plain_path(it.file))
            .ok_or_else(|| {
                Error::input(format!("hf://{address} is not the address of a dataset's file"))
                    .help("write hf://datasets/OWNER/NAME/PATH, or hf://datasets/OWNER/NAME@REVISION/PATH")
            })
    }

    fn split(address: &'a str) -> Option<Self> {
        let (owner, rest) = address.strip_prefix("datasets/")?.split_once('/')?;
        let (name, rest) = rest.split_at(rest.find(['@', '/'])?);
        let id = format!("{owner}/{name}");
        let Some(rest) = rest.strip_prefix('@') else {
            return Some(Self { id, revision: MAIN.into(), file: &rest[1..] });
        };
        // The Hub's own references, such as refs/convert/parquet, keep their slashes. Any other has them as %2F.
        let slashes = if rest.starts_with("refs/convert/") || rest.starts_with("refs/pr/") { 2 } else { 0 };
        let (end, _) = rest.match_indices('/').nth(slashes)?;
        Some(Self { id, revision: unescape(&rest[..end])?, file: &rest[end + 1..] })
    }
}

/// `text` with each `%XX` as the byte that it stands for.
fn unescape(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

pub fn is_id(id: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    id.split('/').count() <= 2 && id.split('/').all(is_name)
}

/// Whether `path` names one thing, and stays below the folder that it is joined to.
pub fn is_plain_path(path: &str) -> bool {
    let is_odd = |c: char| c.is_control() || "\\*".contains(c);
    path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(is_odd))
}

/// Whether `revision` is the whole hash of a commit.
pub fn is_commit(revision: &str) -> bool {
    is_hash(revision, 40)
}

/// Whether `etag` is a file's SHA-256, as it is for each large file on the Hub.
pub fn is_sha256(etag: &str) -> bool {
    is_hash(etag, 64)
}

fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_may_hold_slashes() {
        for (written, revision, file) in [
            ("/all/a@b.csv", "main", "all/a@b.csv"),
            ("@v2/all/a.csv", "v2", "all/a.csv"),
            ("@refs/convert/parquet/default/train/0000.parquet", "refs/convert/parquet", "default/train/0000.parquet"),
            ("@refs%2Fconvert%2Fparquet/0000.parquet", "refs/convert/parquet", "0000.parquet"),
            ("@refs/pr/12/a.csv", "refs/pr/12", "a.csv"),
            ("@fix%2flabels/a.csv", "fix/labels", "a.csv"),
        ] {
            let expected = Address { id: "some/reviews".into(), revision: revision.into(), file };
            assert_eq!(Address::parse(&format!("datasets/some/reviews{written}")).unwrap(), expected);
        }
        for written in ["", "@v2", "@/a.csv", "@refs/convert/parquet", "@..%2F../a.csv", "@v%2/a.csv", "/*.csv"] {
            assert!(Address::parse(&format!("datasets/some/reviews{written}")).is_err(), "{written}");
        }
    }
}
