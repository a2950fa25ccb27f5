//! Unpacks gzip, up to a limit.

use std::io::Read;

use crate::system::error::{Error, Result};

const UNPACKED_LIMIT: u64 = 2 << 30;

pub fn gunzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut unpacked = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).take(UNPACKED_LIMIT + 1).read_to_end(&mut unpacked).map_err(|error| {
        Error::input(format!("the gzip data is damaged: {error}")).help("copy or download the file again")
    })?;
    if unpacked.len() as u64 > UNPACKED_LIMIT {
        return Err(
            Error::input("it unpacks to more than 2 GiB").help("unpack it yourself, or take a sample of its rows")
        );
    }
    Ok(unpacked)
}

/// `bytes`, unpacked if they are gzip.
pub fn unpacked(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if bytes.starts_with(&[0x1f, 0x8b]) { gunzip(&bytes) } else { Ok(bytes) }
}
