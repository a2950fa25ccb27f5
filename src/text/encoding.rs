//! Bytes to text, in whatever encoding an editor or a spreadsheet saved them.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::system::error::{Error, Result};

const REMEDY: &str = "name the file's encoding with --encoding (`encoding` in a study file), or save it again as UTF-8";

/// The text, and a note that names its encoding unless that is UTF-8. `name` is the encoding, if the caller knows it.
pub fn decode(bytes: Vec<u8>, name: Option<&str>) -> Result<(String, Option<String>)> {
    let encoding = match name {
        Some(name) => Encoding::for_label(name.as_bytes()).ok_or_else(|| {
            Error::unknown("encoding", name, &["utf-8", "utf-16le", "windows-1252", "shift_jis", "gbk"])
        })?,
        None if str::from_utf8(&bytes).is_ok() => UTF_8,
        None => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&bytes, true);
            // The detector takes its prior from a country's domain. This one makes a few accents Western European.
            detector.guess(Some(b"uk"), Utf8Detection::Deny)
        }
    };
    // A byte-order mark overrides `encoding`. Text that is already UTF-8 is borrowed, and keeps its buffer.
    let (decoded, encoding, malformed) = encoding.decode(&bytes);
    if malformed {
        let line = decoded.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        return Err(Error::input(format!("line {line} is not valid {}", encoding.name())).help(REMEDY));
    }
    if decoded.bytes().take(4096).filter(|&byte| byte < b'\t').count() > 4 {
        return Err(Error::input("this is not a text file, or it is UTF-16 without a byte-order mark").help(REMEDY));
    }
    let text = match decoded {
        std::borrow::Cow::Borrowed(same) if same.len() == bytes.len() => String::from_utf8(bytes).unwrap_or_default(),
        other => other.into_owned(),
    };
    let advice = if name.is_none() { "; if that is wrong, name the encoding with --encoding" } else { "" };
    Ok((text, (encoding != UTF_8).then(|| format!("read as {}{advice}", encoding.name()))))
}
