//! Which addresses a link preview may reach: the public internet, and nothing else.

use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::sync::LazyLock;

use actix_tls::connect::Resolve;
use futures_util::future::LocalBoxFuture;
use ipnet::IpNet;

const SPECIAL_RANGES: &[&str] = &[
    // Private, shared, loopback and link-local, which hold most metadata services.
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
    // Azure's host service has a public-looking address.
    "168.63.129.16/32",
    // Protocol assignments, documentation, benchmarks, multicast and reserved.
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "224.0.0.0/3",
    // All but global unicast, which also excludes NAT64.
    "::/3",
    "4000::/2",
    "8000::/1",
    // Teredo and 6to4 carry IPv4 addresses; the others are for documentation.
    "2001::/23",
    "2002::/16",
    "2001:db8::/32",
    "3fff::/20",
];

pub fn is_public(address: IpAddr) -> bool {
    static RANGES: LazyLock<Vec<IpNet>> =
        LazyLock::new(|| SPECIAL_RANGES.iter().map(|range| range.parse().expect("a valid range")).collect());
    !RANGES.iter().any(|range| range.contains(&address.to_canonical()))
}

type LookUp = dyn Fn(String, u16) -> LocalBoxFuture<'static, std::io::Result<Vec<SocketAddr>>>;

/// Checks the very answer that the connection uses, so a second DNS answer cannot slip past.
#[derive(Clone)]
pub struct Guard {
    pub look_up: Rc<LookUp>,
    pub allows: fn(IpAddr) -> bool,
}

impl Guard {
    pub fn public_only() -> Self {
        let look_up: Rc<LookUp> =
            Rc::new(|host, port| Box::pin(async move { Ok(tokio::net::lookup_host((host, port)).await?.collect()) }));
        Self { look_up, allows: is_public }
    }
}

impl Resolve for Guard {
    fn lookup<'a>(
        &'a self,
        host: &'a str,
        port: u16,
    ) -> LocalBoxFuture<'a, Result<Vec<SocketAddr>, Box<dyn std::error::Error>>> {
        Box::pin(async move {
            let addresses = (self.look_up)(host.to_owned(), port).await?;
            if addresses.iter().all(|address| (self.allows)(address.ip())) {
                Ok(addresses)
            } else {
                Err("not a public address".into())
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn only_the_public_internet_is_public() {
        let refused = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.2 168.63.129.16 169.254.169.254 172.31.0.1 192.0.0.192 \
                       192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 \
                       2002:7f00:1:: 2001::1 fd00:ec2::254 fe80::1 ff02::1";
        for (addresses, expected) in [(refused, false), ("1.2.3.4 172.32.0.1 ::ffff:1.2.3.4 2600::1", true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
