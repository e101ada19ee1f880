//! What stands for network namespaces on a system that has none.

use std::net::Ipv4Addr;

use anyhow::{Result, bail};

pub struct Network;

impl Network {
    pub fn enter_new() -> Result<Self> {
        bail!("only Linux has network namespaces")
    }

    pub fn enter(&self) -> Result<()> {
        Self::enter_new().map(drop)
    }
}

pub(crate) fn add_loopback_address(address: Ipv4Addr) -> Result<()> {
    bail!("{address} would be added to the machine's own loopback")
}
