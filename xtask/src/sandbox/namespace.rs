//! Network namespaces that have only loopback.
//!
//! A namespace belongs to a thread: its sockets, and the threads and processes that it starts.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

const LOOPBACK_INDEX: u32 = 1;

pub struct Network(File);

impl Network {
    /// Moves this thread into a new namespace.
    pub fn enter_new() -> Result<Self> {
        #[expect(deprecated, reason = "only unsharing the file table is unsound")]
        rustix::thread::unshare(UnshareFlags::NEWNET).context("cannot make a network namespace")?;
        bring_loopback_up()?;
        Ok(Self(File::open("/proc/thread-self/ns/net")?))
    }

    /// Moves this thread into the namespace.
    pub fn enter(&self) -> Result<()> {
        move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network))
            .context("cannot enter a network namespace")
    }
}

/// `ip link set lo up`, which needs no iproute2.
fn bring_loopback_up() -> Result<()> {
    const RTM_NEWLINK: u16 = 16;
    const IFF_UP: u32 = 1;
    // struct ifinfomsg: family and type, index, flags, and the mask of flags to change.
    let link = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes);
    ask_kernel(RTM_NEWLINK, link.as_flattened()).context("cannot bring loopback up")
}

/// `ip address add ADDRESS/32 dev lo`.
pub(crate) fn add_loopback_address(address: Ipv4Addr) -> Result<()> {
    const RTM_NEWADDR: u16 = 20;
    const AF_INET: u8 = 2;
    const IFA_LOCAL: u16 = 2;
    // struct ifaddrmsg (family, prefix length, flags, scope, index), then one attribute.
    let message = [
        &[AF_INET, 32, 0, 0][..],
        &LOOPBACK_INDEX.to_ne_bytes(),
        &8_u16.to_ne_bytes(),
        &IFA_LOCAL.to_ne_bytes(),
        &address.octets(),
    ];
    match ask_kernel(RTM_NEWADDR, &message.concat()) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other.with_context(|| format!("cannot add {address} to loopback")),
    }
}

/// Sends one rtnetlink(7) request and reads its acknowledgement.
fn ask_kernel(kind: u16, payload: &[u8]) -> io::Result<()> {
    const HEADER_LENGTH: usize = 16;
    const REQUEST_AND_ACKNOWLEDGE: u16 = 0x1 | 0x4;
    let message = [
        &((HEADER_LENGTH + payload.len()) as u32).to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &REQUEST_AND_ACKNOWLEDGE.to_ne_bytes(),
        &[0; 8],
        payload,
    ];
    let socket = socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        None,
    )?;
    let mut socket = File::from(socket);
    socket.write_all(&message.concat())?;
    let mut answer = [0; HEADER_LENGTH + 4];
    socket.read_exact(&mut answer)?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(-negated)),
    }
}
