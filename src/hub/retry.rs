//! When a failed request is made again: after a growing pause, or after the time that a busy server asks for.

use std::time::{Duration, SystemTime};

use ureq::http::HeaderMap;

use crate::system::error::{Error, Result};
use crate::system::messages;
use crate::text::prose::counted;

const ATTEMPTS: u32 = 4;
/// How often a busy server is waited for, and the longest wait. The Hub counts requests in windows of five minutes.
const WAITS: u32 = 10;
const LONGEST_WAIT: u64 = 600;

/// Why an attempt failed.
pub enum Fault {
    /// Another attempt may succeed.
    Passing(String),
    /// The server has too many requests, and may have said for how many seconds.
    Busy(String, Option<u64>),
    Lasting(Error),
}

/// The seconds that a server asks a client to wait. `RateLimit` is on every answer of the Hub, so it counts only if
/// it says that no request remains.
pub fn asked_wait(headers: &HeaderMap, now: SystemTime) -> Option<u64> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let reset = |limit: &str| {
        let field = |key: &str| {
            let mut fields = limit.split(';').filter_map(|field| field.split_once('='));
            fields.find(|(name, _)| name.trim() == key)?.1.trim().parse::<u64>().ok()
        };
        field("t").filter(|_| field("r") == Some(0))
    };
    header("ratelimit").and_then(|limits| limits.split(',').filter_map(reset).max()).or_else(|| {
        let after = header("retry-after")?;
        let until = |date: SystemTime| date.duration_since(now).map_or(0, |left| left.as_secs_f64().ceil() as u64);
        after.parse().ok().or_else(|| httpdate::parse_http_date(after).ok().map(until))
    })
}

/// Repeats `attempt` until it succeeds or fails for good. The counts start again whenever `progress` has grown.
pub fn retry<T>(progress: impl Fn() -> u64, mut attempt: impl FnMut() -> std::result::Result<T, Fault>) -> Result<T> {
    let (mut failures, mut waits, mut furthest) = (0, 0, progress());
    loop {
        let fault = match attempt() {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        if progress() > furthest {
            (failures, waits, furthest) = (0, 0, progress());
        }
        match fault {
            Fault::Lasting(error) => return Err(error),
            Fault::Passing(cause) if failures + 1 == ATTEMPTS => {
                return Err(Error::failure(cause).help(
                    "check the network, and HF_ENDPOINT or HTTPS_PROXY if you set them; or give a local copy; \
                     or set HF_HUB_OFFLINE=1 to use only what is cached",
                ));
            }
            Fault::Passing(_) => {
                failures += 1;
                std::thread::sleep(Duration::from_millis(125 << failures));
            }
            Fault::Busy(cause, asked) => {
                let seconds = asked.unwrap_or(1 << waits.min(3)).max(1);
                let wait = counted(seconds as usize, "second");
                if waits == WAITS || seconds > LONGEST_WAIT {
                    return Err(Error::failure(cause).help(format!(
                        "run the command again in {wait} or later; the Hub allows more requests with HF_TOKEN set"
                    )));
                }
                waits += 1;
                messages::note(format_args!("{cause}; waiting {wait} before asking again"));
                std::thread::sleep(Duration::from_secs(seconds));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_comes_from_a_spent_limit_and_else_from_retry_after() {
        let now = httpdate::parse_http_date("Wed, 21 Oct 2015 07:28:00 GMT").unwrap();
        let wait = |headers: &[(&str, &str)]| {
            asked_wait(
                &headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect(),
                now,
            )
        };
        assert_eq!(wait(&[("RateLimit", r#""resolvers";r=0;t=55"#), ("Retry-After", "7")]), Some(55));
        assert_eq!(wait(&[("RateLimit", r#""api"; r=4; t=9, "pages" ; r = 0 ; t = 3"#)]), Some(3));
        assert_eq!(wait(&[("RateLimit", r#""resolvers";r=12;t=55"#), ("Retry-After", "7")]), Some(7));
        assert_eq!(wait(&[("Retry-After", "Wed, 21 Oct 2015 07:29:30 GMT")]), Some(90));
        assert_eq!(wait(&[("Retry-After", "Wed, 21 Oct 2015 07:00:00 GMT")]), Some(0));
        assert_eq!(wait(&[("RateLimit", "soon"), ("Retry-After", "-1")]), None);
    }
}
