//! The word lists that are compiled into the program.

use crate::data::formats::gunzip;

/// Unpacks a bundled text file, and keeps it for the life of the program.
pub fn unpack(asset: &[u8]) -> &'static str {
    String::from_utf8(gunzip(asset).expect("a bundled asset is gzip")).expect("a bundled asset is UTF-8").leak()
}
