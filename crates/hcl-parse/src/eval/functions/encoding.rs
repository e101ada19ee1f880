//! Base64, gzip, URLs, CSV, character sets, JSON and YAML.

use std::collections::BTreeSet;
use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use super::signature::Kind::{Any, Nullable, Text};
use super::signature::{Answer, Call, Fault, Function, function};
use super::{json_reader, tfvars_reader, yaml_writer};
use crate::eval::values::{Type, Value};
use crate::eval::yaml::yaml_decode;

pub(super) const FUNCTIONS: &[Function] = &[
    function("base64decode", &[Text], Text, base64_decode),
    function("base64encode", &[Text], Text, |call| {
        Ok(Value::string(STANDARD.encode(call.text(0)?)))
    }),
    function("base64gzip", &[Text], Text, gzip),
    function("csvdecode", &[Text], Any, csv_decode),
    function("jsondecode", &[Text], Any, |call| {
        spend_on_text(call, 8)?;
        json_reader::read(call.text(0)?)
    }),
    function("jsonencode", &[Nullable], Text, |call| {
        Ok(Value::string(
            call.value(0)?.expose_json_text().unwrap_or_default(),
        ))
    }),
    function("textdecodebase64", &[Text, Text], Text, text_decode),
    function("textencodebase64", &[Text, Text], Text, text_encode),
    function("tfvarsdecode", &[Text], Any, |call| {
        spend_on_text(call, 1)?;
        tfvars_reader::read(call.text(0)?)
    }),
    function("urlencode", &[Text], Text, url_encode),
    function("yamldecode", &[Text], Any, |call| {
        spend_on_text(call, 4)?;
        yaml_decode(call.text(0)?)
            .map_err(|reason| Fault::argument(0, "this YAML cannot be read").quoting(reason))
    }),
    function("yamlencode", &[Nullable], Text, |call| {
        yaml_writer::write(call.value(0)?).map(Value::string)
    }),
];

/// Counts the work of parsing, which is slower than copying.
fn spend_on_text(call: &mut Call, bytes_per_step: usize) -> Answer<()> {
    let steps = call.text(0)?.len() / bytes_per_step;
    Ok(call.evaluator.spend(steps, call.node)?)
}

/// Line breaks are skipped, and so are spare bits at the end, as in Go.
fn decoded_bytes(call: &Call) -> Answer<Vec<u8>> {
    use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let engine = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient);
    let decoded = engine.decode(call.text(0)?.replace(['\r', '\n'], ""));
    decoded.map_err(|error| Fault::argument(0, "this is not base64").quoting(error))
}

fn base64_decode(call: &mut Call) -> Answer {
    let text = String::from_utf8(decoded_bytes(call)?);
    text.map(Value::string)
        .map_err(|_| Fault::argument(0, "the decoded bytes are not UTF-8 text"))
}

fn gzip(call: &mut Call) -> Answer {
    spend_on_text(call, 8)?;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    let compressed = encoder
        .write_all(call.text(0)?.as_bytes())
        .and_then(|()| encoder.finish());
    let compressed =
        compressed.map_err(|error| Fault::new("cannot compress the text").quoting(error))?;
    Ok(Value::string(STANDARD.encode(compressed)))
}

fn url_encode(call: &mut Call) -> Answer {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~')
        .remove(b' ');
    let encoded = percent_encoding::utf8_percent_encode(call.text(0)?, ESCAPED);
    Ok(Value::string(encoded.to_string().replace(' ', "+")))
}

fn csv_decode(call: &mut Call) -> Answer {
    let text = call.text(0)?.to_owned();
    let malformed = |error| Fault::argument(0, "this CSV cannot be read").quoting(error);
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names = reader.headers().map_err(malformed)?;
    let names: Vec<String> = names.iter().map(str::to_owned).collect();
    if names.is_empty() {
        let problem = "a first line with the columns' names is required";
        return Err(Fault::argument(0, problem));
    }
    let mut seen = BTreeSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(Fault::argument(0, "two columns have the same name").quoting(name));
    }
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for record in reader.records() {
        let record = record.map_err(malformed)?;
        let fields = record.iter().map(Value::string);
        let row = Value::object(names.iter().cloned().zip(fields).collect());
        // Each row is a map of its own, whose overhead is large compared with a few short fields.
        bytes += row.bytes() + 1024;
        call.evaluator.admit_bytes(bytes, call.node)?;
        rows.push(row);
    }
    let row_type = Type::object(names.into_iter().map(|name| (name, Type::String)));
    Ok(Value::list(row_type, rows))
}

enum Charset {
    /// Each byte is the code point, up to the given one.
    Direct(u8),
    /// Written big-endian after a byte order mark, and read as its mark says.
    Utf16,
    Utf16Big,
    Utf16Little,
    Other(&'static encoding_rs::Encoding),
}

/// The first few names are handled here because `encoding_rs` reads them as browsers do, while
/// Terraform follows IANA.
fn charset(call: &Call) -> Answer<Charset> {
    let name = call.text(1)?;
    Ok(match name.trim().to_ascii_lowercase().as_str() {
        "us-ascii" => Charset::Direct(0x7f),
        "iso-8859-1" | "iso_8859-1" | "latin1" | "l1" => Charset::Direct(0xff),
        "utf-16" => Charset::Utf16,
        "utf-16be" => Charset::Utf16Big,
        "utf-16le" => Charset::Utf16Little,
        label => {
            let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
            let encoding = encoding.filter(|it| it.output_encoding() == *it);
            Charset::Other(encoding.ok_or_else(|| {
                Fault::argument(1, "there is no such character set").quoting(name)
            })?)
        }
    })
}

fn text_encode(call: &mut Call) -> Answer {
    let text = call.text(0)?;
    let units = text.encode_utf16();
    let bytes: Option<Vec<u8>> = match charset(call)? {
        Charset::Direct(last) => text
            .chars()
            .map(|it| u8::try_from(it).ok().filter(|byte| *byte <= last))
            .collect(),
        Charset::Utf16 => {
            let marked = [0xfeff].into_iter().chain(units);
            Some(marked.flat_map(u16::to_be_bytes).collect())
        }
        Charset::Utf16Big => Some(units.flat_map(u16::to_be_bytes).collect()),
        Charset::Utf16Little => Some(units.flat_map(u16::to_le_bytes).collect()),
        Charset::Other(encoding) => {
            let (bytes, _, lossy) = encoding.encode(text);
            (!lossy).then(|| bytes.into_owned())
        }
    };
    let bytes = bytes
        .ok_or_else(|| Fault::argument(0, "the character set lacks a character of this text"))?;
    Ok(Value::string(STANDARD.encode(bytes)))
}

fn text_decode(call: &mut Call) -> Answer {
    let bytes = decoded_bytes(call)?;
    let strictly = |encoding: &'static encoding_rs::Encoding, bytes| {
        encoding
            .decode_without_bom_handling_and_without_replacement(bytes)
            .map(String::from)
    };
    let text = match (charset(call)?, &bytes[..]) {
        (Charset::Direct(last), bytes) => bytes
            .iter()
            .map(|byte| (*byte <= last).then_some(char::from(*byte)))
            .collect(),
        (Charset::Utf16, [0xff, 0xfe, bytes @ ..]) | (Charset::Utf16Little, bytes) => {
            strictly(encoding_rs::UTF_16LE, bytes)
        }
        (Charset::Utf16, [0xfe, 0xff, bytes @ ..])
        | (Charset::Utf16 | Charset::Utf16Big, bytes) => strictly(encoding_rs::UTF_16BE, bytes),
        (Charset::Other(encoding), bytes) => strictly(encoding, bytes),
    };
    text.map(Value::string)
        .ok_or_else(|| Fault::argument(0, "the bytes are not text in that character set"))
}
