//! How widely a secret is masked, which depends on how easily its text turns up by chance.

const SHORTEST_WORD: usize = 4;
const SHORTEST_ANYWHERE: usize = 8;
/// Ordinary text is shorter than this, and has at most `MOST_WORDS`.
const SHORTEST_PHRASE: usize = 20;
const MOST_WORDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Masking {
    /// In logs and errors, as a whole word.
    Word,
    /// In logs and errors, wherever it stands.
    Logs,
    /// In plans too.
    Plans,
}

impl Masking {
    /// `None` for a text so common that masking it would garble the output and give it away.
    pub(super) fn of(secret: &str) -> Option<Self> {
        match secret.chars().take(SHORTEST_PHRASE).count() {
            _ if matches!(secret, "true" | "false" | "null") => None,
            ..SHORTEST_WORD => None,
            SHORTEST_WORD..SHORTEST_ANYWHERE => Some(Self::Word),
            SHORTEST_ANYWHERE..SHORTEST_PHRASE if is_ordinary(secret) => Some(Self::Logs),
            _ => Some(Self::Plans),
        }
    }
}

/// Such as `postgres`, `eu-west-1` or `"user": "billing",`.
fn is_ordinary(text: &str) -> bool {
    let words = || text.split(|c| " -_./:@\"',=[]{}".contains(c));
    let has_letters = |word: &&str| word.contains(char::is_alphabetic);
    words().all(is_word) && words().filter(has_letters).count() <= MOST_WORDS
}

/// Such as `k8s`, `5432`, `Admin` or `node01`.
fn is_word(word: &str) -> bool {
    let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = word.len() - letters.len();
    let has_one_case =
        letters.chars().skip(1).all(char::is_lowercase) || letters.chars().all(char::is_uppercase);
    match letters {
        "" => digits < SHORTEST_ANYWHERE,
        _ if word.len() < SHORTEST_WORD => word.chars().all(char::is_alphanumeric),
        _ => digits <= 2 && has_one_case && letters.starts_with(char::is_alphabetic),
    }
}

#[test]
fn only_what_reads_as_no_ordinary_word_is_masked_in_plans() {
    for ordinary in [
        "postgres",
        "eu-west-1",
        "kube-system",
        "db.internal",
        "10.0.0.12",
        "Production",
        "app_user01",
        "k8s-system",
        "user: billing",
        "\"user\": \"orders\",",
        "équipe-données",
    ] {
        assert_eq!(Masking::of(ordinary), Some(Masking::Logs), "{ordinary}");
    }
    for secret in [
        "tr0mbone-Orchard-41",
        "canary-7f3k9q2x",
        "password123",
        "Passw0rd",
        "pa$$word",
        "aGVsbG8=",
        "123456789012",
        "a-made-up-value",
        "correcthorsebatterystaple",
    ] {
        assert_eq!(Masking::of(secret), Some(Masking::Plans), "{secret}");
    }
}
