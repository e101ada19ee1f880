//! Tries the release's installer against a server on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Result, anyhow, ensure};
use xtask::sandbox::files;
use xtask::sandbox::network::Network;
use xtask::tools::capture;

use super::glibc::PROMISED;

pub(super) fn check(installer: &Path, archive: &Path, stack: &Path) -> Result<()> {
    println!("\n# The installer");
    // A network namespace belongs to the thread that enters it.
    let tried = thread::scope(|scope| scope.spawn(|| try_out(installer, archive, stack)).join());
    tried.map_err(|_| anyhow!("trying the installer panicked"))?
}

fn try_out(installer: &Path, archive: &Path, stack: &Path) -> Result<()> {
    let _private = Network::enter_new().ok();
    let name = archive
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string();
    let bytes = fs::read(archive)?;
    // Still an archive that tar unpacks, so only the checksum can tell.
    let altered = serve(&name, [&bytes[..], &[0]].concat())?;
    let intact = serve(&name, bytes)?;
    let install = |url: &str, glibc: (u32, u32)| -> Result<Result<Vec<u8>>> {
        let home = tempfile::tempdir()?;
        let ldd = home.path().join("system/ldd");
        files::write(
            &ldd,
            format!("#!/bin/sh\necho 'ldd (GNU libc) {}.{}'\n", glibc.0, glibc.1),
        )?;
        fs::set_permissions(&ldd, fs::Permissions::from_mode(0o755))?;
        let path = format!("{}/system:{}", home.path().display(), env::var("PATH")?);
        let mut shell = Command::new("sh");
        shell.arg(installer).env_clear().env("HOME", home.path());
        let outcome = capture(shell.env("PATH", path).env("INSTALLER_DOWNLOAD_URL", url));
        let installed = fs::read(home.path().join(".local/bin/stack"));
        ensure!(
            outcome.is_ok() || installed.is_err(),
            "it failed, yet installed stack"
        );
        Ok(outcome.and_then(|_| Ok(installed?)))
    };
    let refuses = |url: &str, glibc: (u32, u32), words: &str| -> Result<()> {
        let said = install(url, glibc)?.err().map(|error| error.to_string());
        ensure!(
            said.as_ref().is_some_and(|it| it.contains(words)),
            "expected {words:?}, and got {said:?}"
        );
        Ok(())
    };

    ensure!(
        install(&intact, PROMISED)?? == fs::read(stack)?,
        "it installed another file"
    );
    println!("It installs stack into ~/.local/bin.");
    refuses(&altered, PROMISED, "checksum mismatch")?;
    println!("It refuses an archive with another checksum.");
    if cfg!(target_os = "linux") {
        refuses(&intact, (PROMISED.0, PROMISED.1 - 1), "too old")?;
        println!("It refuses a glibc before {}.{}.", PROMISED.0, PROMISED.1);
    }
    Ok(())
}

/// Serves one file until this process ends, and returns the address of its folder.
fn serve(name: &str, body: Vec<u8>) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (url, wanted) = (
        format!("http://{}", listener.local_addr()?),
        format!("GET /{name} "),
    );
    let answer = move |mut stream: TcpStream| -> io::Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
        if !head.starts_with(&wanted) {
            return write!(stream, "HTTP/1.0 404 Not Found\r\n\r\n");
        }
        write!(
            stream,
            "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n",
            body.len()
        )?;
        stream.write_all(&body)
    };
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // The installer reports a broken download.
            let _ = answer(stream);
        }
    });
    Ok(url)
}
