//! usage: conda-unpack PREFIX SUBDIR/FILE=SHA256...
//!
//! Downloads exactly these conda-forge packages, and unpacks them into PREFIX. It reads no index
//! and runs no script, and cannot install a Python package.

use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, iter};

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use rattler_conda_types::{Channel, ChannelConfig};
use ring::digest::{SHA256, digest};
use ruzstd::decoding::StreamingDecoder;
use serde_json::Value;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

/// conda's own name for the address of a mirror.
const MIRROR_VARIABLE: &str = "CONDA_CHANNEL_ALIAS";
const TRIES: usize = 3;

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [prefix, packages @ ..] = args.as_slice() else {
        bail!("usage: conda-unpack PREFIX SUBDIR/FILE=SHA256...");
    };
    let mut config = ChannelConfig::default_with_root_dir(prefix.into());
    if let Ok(mirror) = env::var(MIRROR_VARIABLE) {
        let url = format!("{}/", mirror.trim_end_matches('/')).parse();
        config.channel_alias = url.with_context(|| format!("{MIRROR_VARIABLE} is not a URL"))?;
    }
    let channel = Channel::from_str("conda-forge", &config)?.base_url;
    #[expect(deprecated, reason = "ring is far quicker to build than its successor")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let agent = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)));
    let agent = agent.build().new_agent();

    for (index, package) in packages.iter().enumerate() {
        let (file, sha256) = package.split_once('=').context("a package has no digest")?;
        eprintln!(
            "{:>12} {file} ({} of {})",
            "Downloading",
            index + 1,
            packages.len()
        );
        let url = channel.join(file)?;
        let mut result = download(&agent, url.as_str());
        for _ in 1..TRIES {
            result = result.or_else(|_| download(&agent, url.as_str()));
        }
        let bytes = result.with_context(|| format!("cannot download {file}"))?;
        let found = hex::encode(digest(&SHA256, &bytes));
        ensure!(
            found == sha256,
            "{file} has the SHA-256 {found}, not {sha256}"
        );
        install(file, &bytes, prefix).with_context(|| format!("cannot unpack {file}"))?;
    }
    Ok(())
}

fn download(agent: &Agent, url: &str) -> Result<Vec<u8>> {
    let mut body = agent.get(url).call()?.into_body().into_reader();
    let (mut bytes, mut reported) = (Vec::new(), Instant::now());
    while body.by_ref().take(1 << 18).read_to_end(&mut bytes)? > 0 {
        if reported.elapsed() > Duration::from_secs(3) {
            eprintln!("{:>12} {} MB", "", bytes.len() >> 20);
            reported = Instant::now();
        }
    }
    Ok(bytes)
}

fn install(file: &str, bytes: &[u8], prefix: &str) -> Result<()> {
    if file.ends_with(".tar.bz2") {
        tar::Archive::new(bzip2::read::MultiBzDecoder::new(bytes)).unpack(prefix)?;
    } else {
        let mut zip = zip::ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index)?;
            let mut packed = Vec::new();
            entry.read_to_end(&mut packed)?;
            // The one entry that is not a compressed tar file is JSON.
            if !packed.starts_with(b"{") {
                tar::Archive::new(StreamingDecoder::new(packed.as_slice())?).unpack(prefix)?;
            }
        }
    }

    let info = Path::new(prefix).join("info");
    let listed: Value = serde_json::from_slice(&fs::read(info.join("paths.json"))?)?;
    for entry in listed["paths"].as_array().into_iter().flatten() {
        if let (Some(path), Some(old)) = (
            entry["_path"].as_str(),
            entry["prefix_placeholder"].as_str(),
        ) {
            let (path, is_binary) = (Path::new(prefix).join(path), entry["file_mode"] == "binary");
            let moved = relocate(&fs::read(&path)?, old, prefix, is_binary)?;
            // The file may be read-only.
            let permissions = fs::metadata(&path)?.permissions();
            fs::remove_file(&path)?;
            fs::write(&path, moved)?;
            fs::set_permissions(path, permissions)?;
        }
    }
    Ok(fs::remove_dir_all(info)?)
}

/// Replaces the folder that a package was built in. In a binary, each C string keeps its length.
fn relocate(mut rest: &[u8], old: &str, new: &str, is_binary: bool) -> Result<Vec<u8>> {
    ensure!(
        !is_binary || new.len() <= old.len(),
        "the path {new} is too long"
    );
    let mut moved = Vec::with_capacity(rest.len());
    while let Some(start) = memmem::find(rest, old.as_bytes()) {
        moved.extend_from_slice(&rest[..start]);
        moved.extend_from_slice(new.as_bytes());
        rest = &rest[start + old.len()..];
        if is_binary {
            let (string, after) = rest.split_at(memchr::memchr(0, rest).unwrap_or(rest.len()));
            let tail = relocate(string, old, new, false)?;
            let padding = old.len() - new.len() + string.len() - tail.len();
            moved.extend(tail.into_iter().chain(iter::repeat_n(0, padding)));
            rest = after;
        }
    }
    moved.extend_from_slice(rest);
    Ok(moved)
}
