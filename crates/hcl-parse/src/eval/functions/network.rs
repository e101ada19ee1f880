//! IP networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::signature::Kind::{Num, Text, Texts};
use super::signature::{Answer, Call, Fault, Function, function, text_list};
use crate::eval::values::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function("cidrhost", &[Text, Num], Text, host),
    function("cidrnetmask", &[Text], Text, |call| match network(call)? {
        IpNet::V4(network) => Ok(Value::string(network.netmask().to_string())),
        IpNet::V6(_) => Err(Fault::argument(0, "only IPv4 networks have a netmask")),
    }),
    function("cidrsubnet", &[Text, Num, Num], Text, subnet),
    function("cidrsubnets", &[Text, Num], Texts, subnets)
        .last_optional()
        .variadic(),
];

fn network(call: &Call) -> Answer<IpNet> {
    let text = call.text(0)?;
    // Terraform takes leading zeros in IPv4, and reads them as decimal.
    let octets = text.split('.').map(|part| {
        let zeros = part
            .bytes()
            .zip(part.bytes().skip(1))
            .take_while(|(first, next)| *first == b'0' && next.is_ascii_digit());
        part.get(zeros.count()..).unwrap_or(part)
    });
    octets
        .collect::<Vec<_>>()
        .join(".")
        .parse()
        .map_err(|_| Fault::argument(0, "a network such as 10.0.0.0/16 is required").quoting(text))
}

fn whole(call: &Call, index: usize) -> Answer<BigInt> {
    call.number(index)?
        .to_integer()
        .ok_or_else(|| Fault::argument(index, "a whole number is required"))
}

/// How many addresses a prefix of that length has, in the family of `network`.
fn size(network: IpNet, length: u8) -> BigInt {
    BigInt::from(1) << (network.max_prefix_len() - length)
}

/// The address that lies `offset` into `network`, if one does.
fn address(network: IpNet, offset: &BigInt) -> Option<IpAddr> {
    let offset = offset
        .to_u128()
        .filter(|_| *offset < size(network, network.prefix_len()))?;
    Some(match network {
        IpNet::V4(it) => {
            Ipv4Addr::from_bits(it.network().to_bits() | u32::try_from(offset).ok()?).into()
        }
        IpNet::V6(it) => Ipv6Addr::from_bits(it.network().to_bits() | offset).into(),
    })
}

/// A negative number counts from the end.
fn host(call: &mut Call) -> Answer {
    let (network, mut offset) = (network(call)?, whole(call, 1)?);
    if offset < BigInt::ZERO {
        offset += size(network, network.prefix_len());
    }
    let address = address(network, &offset).ok_or_else(|| {
        Fault::argument(1, "the network is too small for this host number").quoting(network)
    })?;
    Ok(Value::string(address.to_string()))
}

/// The prefix length of `network`, with the bits that an argument adds.
fn extended(call: &Call, network: IpNet, index: usize) -> Answer<u8> {
    let length = call
        .size(index)?
        .saturating_add(network.prefix_len().into());
    let length = u8::try_from(length)
        .ok()
        .filter(|it| *it <= network.max_prefix_len());
    length.ok_or_else(|| {
        Fault::argument(index, "the network has fewer bits left than that").quoting(network)
    })
}

fn subnet(call: &mut Call) -> Answer {
    let network = network(call)?;
    let length = extended(call, network, 1)?;
    let start = address(network, &(whole(call, 2)? * size(network, length)));
    let start = start
        .ok_or_else(|| Fault::argument(2, "this subnet number does not fit in the added bits"))?;
    Ok(Value::string(format!("{start}/{length}")))
}

fn subnets(call: &mut Call) -> Answer {
    let network = network(call)?;
    let (mut found, mut used) = (Vec::new(), BigInt::ZERO);
    for index in 1..call.arguments.len() {
        let length = extended(call, network, index)?;
        if length == network.prefix_len() {
            return Err(Fault::argument(index, "a subnet must add at least one bit"));
        }
        let size = size(network, length);
        let offset = (&used + &size - 1) / &size * &size;
        let start = address(network, &offset).ok_or_else(|| {
            Fault::argument(index, "no room is left for this subnet").quoting(network)
        })?;
        found.push(format!("{start}/{length}"));
        used = offset + size;
    }
    text_list(found)
}
