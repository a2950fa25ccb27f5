//! The proxy that the environment names for an address, chosen as `huggingface_hub` and curl choose it.
//!
//! `ureq`'s own choice prefers `ALL_PROXY` to `HTTPS_PROXY`, and goes around a proxy that it cannot use without a word.

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use super::environment::first_set;
use crate::system::error::{Error, Result};

/// The proxy for `address` with the variable that names it, or `None` for a direct connection.
pub fn choose(address: &Uri) -> Result<Option<(&'static str, Proxy)>> {
    let names = match address.scheme_str() {
        Some("http") => ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
        _ => ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
    };
    let exempt = first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, hosts)| is_listed(address, &hosts));
    let Some((name, value)) = first_set(&names).filter(|_| !exempt) else { return Ok(None) };
    // The value may hold a password, so no message repeats it.
    let cause = match Proxy::new(value.trim()) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            return Ok(Some((name, proxy)));
        }
        Ok(proxy) => format!("{name} names a SOCKS proxy at {}, and only HTTP proxies can be used", proxy.host()),
        Err(_) => format!("{name} is not the address of a proxy"),
    };
    Err(Error::input(cause).help(format!("set {} to an address such as http://HOST:PORT, or unset {name}", names[0])))
}

/// Whether `hosts`, a list as `NO_PROXY` has it, holds the host of `address` or a domain above it.
fn is_listed(address: &Uri, hosts: &str) -> bool {
    let host = address.host().unwrap_or_default().to_lowercase();
    let with_port = address.port_u16().map(|port| format!("{host}:{port}"));
    hosts.to_lowercase().split(',').map(str::trim).any(|entry| {
        let domain = entry.trim_start_matches(['*', '.']);
        let is_within = |name: &String| name == domain || name.ends_with(&format!(".{domain}"));
        entry == "*" || !domain.is_empty() && [&host].into_iter().chain(&with_port).any(is_within)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_exempts_the_hosts_below_it_and_no_others() {
        let address = "https://hub.Lab.example:8443/model".parse().unwrap();
        for hosts in ["*", "lab.example", "localhost, .lab.example", "*.example", "hub.lab.example:8443"] {
            assert!(is_listed(&address, hosts), "{hosts}");
        }
        for hosts in [",", "ab.example", "hub.lab", "hub.lab.example:80"] {
            assert!(!is_listed(&address, hosts), "{hosts}");
        }
    }
}
