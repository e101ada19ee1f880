//! Private networks, and ports on loopback.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Context, Result};

pub use super::namespace::Network;
pub(crate) use super::namespace::add_loopback_address;

/// A loopback port that is free and that no other caller gets. So is the next one up.
pub fn free_port() -> Result<u16> {
    // Below Nomad's dynamic ports and the kernel's, which could be taken before the caller binds.
    const FIRST: u16 = 17_000;
    const PAIRS: u16 = 1_500;
    static NEXT: AtomicU16 = AtomicU16::new(0);

    let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    (0..PAIRS)
        .map(|_| FIRST + 2 * (NEXT.fetch_add(1, Ordering::Relaxed) % PAIRS))
        .find(|port| is_free(*port) && is_free(port + 1))
        .context("no loopback port is free")
}
