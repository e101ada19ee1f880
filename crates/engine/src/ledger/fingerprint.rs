//! Digests that say whether something changed, and may be stored.

use std::num::NonZeroU32;

use sha2::{Digest, Sha256};

use crate::failure::Failure;

/// This is part of the stored format: another count would change every fingerprint.
const ITERATIONS: NonZeroU32 = NonZeroU32::MIN.saturating_add(600_000 - 1);

/// A SHA-256 digest of `text`, in hex.
pub(super) fn fast_digest(text: &str, salt: &str) -> String {
    let digest = Sha256::new_with_prefix(salt).chain_update([0]);
    hex::encode(digest.chain_update(text).finalize())
}

/// A password hash of `text`, in hex.
pub(crate) async fn slow_digest(text: String, salt: String) -> Result<String, Failure> {
    let derive = tokio::task::spawn_blocking(move || {
        let mut key = [0; 32];
        ring::pbkdf2::derive(
            ring::pbkdf2::PBKDF2_HMAC_SHA256,
            ITERATIONS,
            salt.as_bytes(),
            text.as_bytes(),
            &mut key,
        );
        hex::encode(key)
    });
    Ok(derive.await.map_err(std::io::Error::other)?)
}
