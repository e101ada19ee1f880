//! Hashes of text and of files.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::file::{open, unreadable};
use super::signature::Kind::Text;
use super::signature::{Answer, Call, Fault, Function, function};
use crate::eval::limits::MIB;
use crate::eval::values::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function("base64sha256", &[Text], Text, text_base64::<Sha256>),
    function("base64sha512", &[Text], Text, text_base64::<Sha512>),
    function("filebase64sha256", &[Text], Text, file_base64::<Sha256>),
    function("filebase64sha512", &[Text], Text, file_base64::<Sha512>),
    function("filemd5", &[Text], Text, file_hex::<Md5>),
    function("filesha1", &[Text], Text, file_hex::<Sha1>),
    function("filesha256", &[Text], Text, file_hex::<Sha256>),
    function("filesha512", &[Text], Text, file_hex::<Sha512>),
    function("md5", &[Text], Text, text_hex::<Md5>),
    function("sha1", &[Text], Text, text_hex::<Sha1>),
    function("sha256", &[Text], Text, text_hex::<Sha256>),
    function("sha512", &[Text], Text, text_hex::<Sha512>),
    function("uuidv5", &[Text, Text], Text, uuid_v5),
];

/// A hashed file is never held in memory, so it may be larger than one that is read.
const FILE_BYTES: usize = 1024 * MIB;

fn text_hex<H: Digest>(call: &mut Call) -> Answer {
    Ok(Value::string(hex::encode(H::digest(call.text(0)?))))
}

fn text_base64<H: Digest>(call: &mut Call) -> Answer {
    Ok(Value::string(STANDARD.encode(H::digest(call.text(0)?))))
}

fn file_hex<H: Digest>(call: &mut Call) -> Answer {
    Ok(Value::string(hex::encode(of_file::<H>(call)?)))
}

fn file_base64<H: Digest>(call: &mut Call) -> Answer {
    Ok(Value::string(STANDARD.encode(of_file::<H>(call)?)))
}

fn of_file<H: Digest>(call: &mut Call) -> Answer<Vec<u8>> {
    let mut file = open(call, FILE_BYTES)?;
    let (mut hasher, mut buffer) = (H::new(), vec![0; 64 * 1024]);
    loop {
        let count = file
            .read(&mut buffer)
            .map_err(|error| unreadable(call, &error))?;
        if count == 0 {
            return Ok(hasher.finalize().to_vec());
        }
        call.evaluator.spend(count / 256, call.node)?;
        hasher.update(&buffer[..count]);
    }
}

fn uuid_v5(call: &mut Call) -> Answer {
    let namespace = match call.text(0)? {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => Uuid::parse_str(other)
            .map_err(|_| Fault::argument(0, "dns, url, oid, x500 or a UUID is required"))?,
    };
    Ok(Value::string(
        Uuid::new_v5(&namespace, call.text(1)?.as_bytes()).to_string(),
    ))
}
