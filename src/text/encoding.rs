//! Bytes to text, in whatever encoding an editor or a spreadsheet saved them.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::system::error::{Error, Result};

/// The text, and a note if its encoding had to be guessed.
pub fn decode(bytes: Vec<u8>, name: Option<&str>) -> Result<(String, Option<String>)> {
    let named = name.map(|name| {
        Encoding::for_label(name.as_bytes())
            .ok_or_else(|| Error::unknown("encoding", name, &["utf-8", "utf-16le", "windows-1252", "shift_jis", "gbk"]))
    });
    let (text, note) = match named
        .transpose()?
        .or_else(|| Encoding::for_bom(&bytes).map(|found| found.0))
        .or_else(|| bare_utf16(&bytes))
    {
        Some(encoding) => (strictly(&bytes, encoding)?, None),
        None => String::from_utf8(bytes).map_or_else(|error| guess(error.as_bytes()), |text| (text, None)),
    };
    if text.bytes().take(4096).filter(|&byte| byte < 9).count() > 4 {
        return Err(
            Error::input("this is not a text file").help("save it as CSV, or name its encoding with --encoding")
        );
    }
    Ok((text, note))
}

fn strictly(bytes: &[u8], encoding: &'static Encoding) -> Result<String> {
    match encoding.decode_with_bom_removal(bytes) {
        (text, false) => Ok(text.into_owned()),
        (text, true) => {
            let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
            Err(Error::input(format!("line {line} is not valid {}", encoding.name()))
                .help("name the file's encoding with --encoding, or save it again as UTF-8"))
        }
    }
}

/// UTF-16 without a byte-order mark shows in the zero half of its ASCII characters.
fn bare_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let units = &bytes.as_chunks::<2>().0[..(bytes.len() / 2).min(2048)];
    let mostly_zero =
        |half: usize| units.iter().filter(|unit| unit[half] == 0 && unit[1 - half] != 0).count() * 3 > units.len();
    if mostly_zero(1) { Some(UTF_16LE) } else { mostly_zero(0).then_some(UTF_16BE) }
}

fn guess(bytes: &[u8]) -> (String, Option<String>) {
    let stray: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let sound: usize = bytes.utf8_chunks().map(|chunk| chunk.valid().chars().filter(|c| !c.is_ascii()).count()).sum();
    if sound >= stray {
        let mend = |chunk: std::str::Utf8Chunk<'_>| {
            chunk.valid().to_owned() + &WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0
        };
        let note =
            format!("{} with {} read as windows-1252", UTF_8.name(), crate::text::prose::counted(stray, "stray byte"));
        return (bytes.utf8_chunks().map(mend).collect(), Some(note));
    }
    // A few accents among ASCII say too little for the detector, which then often picks another Latin code page.
    let high = bytes.iter().filter(|byte| !byte.is_ascii()).count();
    let encoding = if high * 100 < bytes.len() {
        WINDOWS_1252
    } else {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..bytes.len().min(1 << 20)], bytes.len() <= 1 << 20);
        detector.guess(None, Utf8Detection::Deny)
    };
    let note = format!("not UTF-8, so read as {}; --encoding names another", encoding.name());
    (encoding.decode_without_bom_handling(bytes).0.into_owned(), Some(note))
}
