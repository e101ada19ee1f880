//! Terraform's version constraints, whose `~>` and short versions differ from Cargo's.

use semver::Version;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Constraint(Vec<Bound>);

#[derive(Clone, Debug, PartialEq)]
struct Bound {
    operator: &'static str,
    version: Version,
    /// How many of the version's three numbers were written.
    written: usize,
}

impl Constraint {
    pub fn parse(text: &str) -> Option<Self> {
        let bounds = text.split(',').map(|bound| Bound::parse(bound.trim()));
        bounds.collect::<Option<_>>().map(Self)
    }

    /// As a version manager reads it, for which `1.9` is any `1.9.x`.
    pub fn of_pin(text: &str) -> Option<Self> {
        if matches!(text, "latest" | "latest-allowed") {
            return Some(Self::default());
        }
        match Bound::parse(text) {
            Some(bound) if bound.written < 3 && text.starts_with(char::is_alphanumeric) => {
                Self::parse(&format!("~> {text}.0"))
            }
            _ => Self::parse(text),
        }
    }

    /// The one version that it names, if it does.
    pub fn exact(&self) -> Option<String> {
        let bound = self.0.iter().find(|bound| bound.operator == "=")?;
        Some(bound.version.to_string())
    }

    pub fn allows(&self, version: &str) -> bool {
        Version::parse(version).is_ok_and(|it| self.0.iter().all(|bound| bound.allows(&it)))
    }
}

impl Bound {
    fn parse(text: &str) -> Option<Self> {
        let mut operators = ["~>", ">=", "<=", "!=", ">", "<", "="].into_iter();
        let operator = operators.find(|it| text.starts_with(it)).unwrap_or("=");
        let rest = text.strip_prefix(operator).unwrap_or(text).trim();
        let rest = rest.strip_prefix('v').unwrap_or(rest);
        let (numbers, suffix) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
        let written = numbers.split('.').count();
        let zeros = ".0".repeat(3_usize.checked_sub(written)?);
        Some(Self {
            operator,
            version: Version::parse(&format!("{numbers}{zeros}{suffix}")).ok()?,
            written,
        })
    }

    fn allows(&self, version: &Version) -> bool {
        let own = &self.version;
        match self.operator {
            "~>" => {
                version >= own
                    && (self.written < 2 || version.major == own.major)
                    && (self.written < 3 || version.minor == own.minor)
            }
            ">=" => version >= own,
            "<=" => version <= own,
            "!=" => version != own,
            ">" => version > own,
            "<" => version < own,
            _ => version == own,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Constraint;

    #[test]
    fn only_the_last_written_number_may_grow() {
        for (text, allowed, refused) in [
            ("~> 1.9.0", "1.9.8", "1.10.0"),
            ("~>1.9", "1.15.5", "2.0.0"),
            (">= 1.5, < 1.6, != 1.5.2", "1.5.7", "1.5.2"),
            ("1.9", "1.9.0", "1.9.1"),
        ] {
            let constraint = Constraint::parse(text).unwrap();
            assert!(constraint.allows(allowed) && !constraint.allows(refused));
        }
        let short = Constraint::of_pin("1.9").unwrap();
        assert!(short.allows("1.9.8") && !short.allows("1.10.0") && short.exact().is_none());
        for text in ["", "system", "latest:^1.9", "1.2.3.4", "1.2.3 $(x)"] {
            assert_eq!(Constraint::of_pin(text), None, "{text}");
        }
    }
}
