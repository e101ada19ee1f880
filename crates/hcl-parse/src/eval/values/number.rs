//! Numbers as Terraform has them: binary floating point with 512 bits, rounded to even.
//!
//! A decimal type would disagree with it in ordinary cases, such as `floor(10 / 3 * 3)`.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{ToPrimitive, Zero};

use crate::eval::limits::DECIMAL_EXPONENT;

const PRECISION: u64 = 512;
/// Every decimal of this many digits survives the trip through `PRECISION` bits.
const SAFE_DIGITS: i64 = 153;

/// A finite number. Whole numbers are exact up to 2^512.
#[derive(Clone, PartialEq, Eq)]
pub struct Number(Form);

/// Each number has exactly one form, so that equality can be derived.
#[derive(Clone, PartialEq, Eq)]
enum Form {
    Small(i64),
    /// An odd mantissa and a power of two.
    Wide(Arc<(BigInt, i64)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NumberError {
    #[error("a number is required, and this text is not one")]
    Syntax,
    #[error(
        "the number is out of range: the limits are 1e-{DECIMAL_EXPONENT} and 1e{DECIMAL_EXPONENT}"
    )]
    Range,
    #[error("cannot divide by zero")]
    DivisionByZero,
}

type Outcome = Result<Number, NumberError>;

impl Number {
    /// The number, if it is whole and fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.0 {
            Form::Small(small) => Some(small),
            Form::Wide(_) => None,
        }
    }

    /// The nearest `f64`, which is infinite beyond that type's range.
    pub(crate) fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    pub(crate) fn from_f64(float: f64) -> Outcome {
        if !float.is_finite() {
            return Err(NumberError::Range);
        }
        Self::parse(&format!("{float:e}"))
    }

    pub(crate) fn from_integer(integer: BigInt) -> Outcome {
        Self::rounded(integer, 0)
    }

    /// Reads a decimal, with an optional sign, fraction and exponent.
    pub(crate) fn parse(text: &str) -> Outcome {
        if let Ok(small) = text.parse::<i64>() {
            return Ok(small.into());
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let digits = [whole, fraction].concat();
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        if !is_digits(&digits) || !is_digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent))
        {
            return Err(NumberError::Syntax);
        }
        let digits = digits.trim_start_matches('0');
        if digits.is_empty() {
            return Ok(0.into());
        }
        let exponent = exponent.parse::<i32>().map_err(|_| NumberError::Range)?;
        let magnitude = i64::from(exponent) - fraction.len() as i64 + digits.len() as i64;
        if magnitude.abs() > DECIMAL_EXPONENT + 1 {
            return Err(NumberError::Range);
        }
        // Further digits are far below the precision, and would take quadratic time.
        let digits = digits.get(..1100).unwrap_or(digits);
        let mantissa: BigInt = digits.parse().map_err(|_| NumberError::Syntax)?;
        let negative = text.starts_with('-');
        let mantissa = if negative { -mantissa } else { mantissa };
        Self::from_decimal(mantissa, magnitude - digits.len() as i64)
    }

    fn from_decimal(mantissa: BigInt, exponent: i64) -> Outcome {
        let scale = BigInt::from(power_of_ten(exponent.unsigned_abs()));
        if exponent >= 0 {
            Self::rounded(mantissa * scale, 0)
        } else {
            Self::quotient(mantissa, &scale, 0)
        }
    }

    fn quotient(dividend: BigInt, divisor: &BigInt, exponent: i64) -> Outcome {
        let shift = (PRECISION + 2 + divisor.bits()).saturating_sub(dividend.bits());
        let dividend = dividend << shift;
        let quotient = &dividend / divisor;
        // One more bit tells the rounding that something was left over.
        let inexact = &quotient * divisor != dividend;
        let magnitude = (quotient.magnitude() << 1u8) + u8::from(inexact);
        let mantissa = BigInt::from_biguint(quotient.sign(), magnitude);
        Self::rounded(mantissa, exponent - shift as i64 - 1)
    }

    fn rounded(mantissa: BigInt, mut exponent: i64) -> Outcome {
        let (sign, mut magnitude) = mantissa.into_parts();
        let excess = magnitude.bits().saturating_sub(PRECISION);
        if excess > 0 {
            magnitude = divide_to_even(&magnitude, &(BigUint::from(1u8) << excess));
            exponent += excess as i64;
        }
        let Some(zeros) = magnitude.trailing_zeros() else {
            return Ok(0.into());
        };
        let mantissa = BigInt::from_biguint(sign, magnitude >> zeros);
        exponent += zeros as i64;
        if (mantissa.bits() as i64 + exponent).abs() > (DECIMAL_EXPONENT + 1) * 3322 / 1000 {
            return Err(NumberError::Range);
        }
        if (0..64).contains(&exponent)
            && let Some(small) = (&mantissa << exponent).to_i64()
        {
            return Ok(small.into());
        }
        Ok(Self(Form::Wide(Arc::new((mantissa, exponent)))))
    }

    fn parts(&self) -> (BigInt, i64) {
        match &self.0 {
            Form::Small(small) => ((*small).into(), 0),
            Form::Wide(wide) => (**wide).clone(),
        }
    }

    /// Both mantissas at one exponent.
    fn aligned(&self, other: &Self) -> (BigInt, BigInt, i64) {
        let ((left, left_exponent), (right, right_exponent)) = (self.parts(), other.parts());
        let exponent = left_exponent.min(right_exponent);
        (
            left << (left_exponent - exponent),
            right << (right_exponent - exponent),
            exponent,
        )
    }

    fn small(&self, other: &Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        operation(self.as_i64()?, other.as_i64()?).map(Self::from)
    }

    pub(crate) fn plus(&self, other: &Self) -> Outcome {
        if let Some(sum) = self.small(other, i64::checked_add) {
            return Ok(sum);
        }
        let (left, right, exponent) = self.aligned(other);
        Self::rounded(left + right, exponent)
    }

    pub(crate) fn minus(&self, other: &Self) -> Outcome {
        self.plus(&Self::from(-1).times(other)?)
    }

    pub(crate) fn times(&self, other: &Self) -> Outcome {
        if let Some(product) = self.small(other, i64::checked_mul) {
            return Ok(product);
        }
        let ((left, left_exponent), (right, right_exponent)) = (self.parts(), other.parts());
        Self::rounded(left * right, left_exponent + right_exponent)
    }

    pub(crate) fn divided_by(&self, other: &Self) -> Outcome {
        let ((left, left_exponent), (right, right_exponent)) = (self.parts(), other.parts());
        if right.is_zero() {
            return Err(NumberError::DivisionByZero);
        }
        Self::quotient(left, &right, left_exponent - right_exponent)
    }

    /// Has the dividend's sign. Terraform defines `x % 0` as `x`.
    pub(crate) fn modulo(&self, other: &Self) -> Outcome {
        if other.as_i64() == Some(0) {
            return Ok(self.clone());
        }
        if let Some(remainder) = self.small(other, i64::checked_rem) {
            return Ok(remainder);
        }
        let times = Self::from_integer(self.divided_by(other)?.truncated())?;
        self.minus(&other.times(&times)?)
    }

    pub(crate) fn negated(&self) -> Outcome {
        Self::from(0).minus(self)
    }

    pub(crate) fn floor(&self) -> Outcome {
        match self.parts() {
            (mantissa, exponent) if exponent < 0 => Self::from_integer(mantissa >> -exponent),
            _ => Ok(self.clone()),
        }
    }

    pub(crate) fn ceil(&self) -> Outcome {
        self.negated()?.floor()?.negated()
    }

    pub(crate) fn is_negative(&self) -> bool {
        *self < Self::from(0)
    }

    /// The number, if it is whole.
    pub(crate) fn to_integer(&self) -> Option<BigInt> {
        let (mantissa, exponent) = self.parts();
        (exponent >= 0).then(|| mantissa << exponent)
    }

    fn truncated(&self) -> BigInt {
        let (mantissa, exponent) = self.parts();
        if exponent >= 0 {
            return mantissa << exponent;
        }
        BigInt::from_biguint(mantissa.sign(), mantissa.magnitude() >> -exponent)
    }

    /// The magnitude times ten to the `places`, rounded to a whole number.
    pub(crate) fn scaled(&self, places: i64) -> BigUint {
        let (mantissa, exponent) = self.parts();
        let side = |twos: i64, tens: i64| power_of_ten(tens.max(0).unsigned_abs()) << twos.max(0);
        let numerator = mantissa.magnitude() * side(exponent, places);
        divide_to_even(&numerator, &side(-exponent, -places))
    }

    /// The magnitude rounded to `count` digits, and how many of them precede the decimal point.
    pub(crate) fn significant_digits(&self, count: i64) -> (String, i64) {
        let (mantissa, exponent) = self.parts();
        if mantissa.is_zero() {
            return ("0".repeat(count.max(1) as usize), 1);
        }
        let binary_digits = (mantissa.bits() as i64 + exponent - 1) as f64;
        // Never an overestimate.
        let mut point = (binary_digits * std::f64::consts::LOG10_2).floor() as i64 + 1;
        loop {
            let digits = self.scaled(count - point).to_string();
            if digits.len() as i64 <= count.max(1) {
                return (digits, point);
            }
            point += 1;
        }
    }

    /// The fewest digits that read back as this number, and how many precede the decimal point.
    pub(crate) fn shortest_digits(&self) -> (String, i64) {
        let sign = self.parts().0.sign();
        let reads_back = |(digits, point): &(String, i64)| {
            let mantissa = BigInt::from_biguint(sign, digits.parse().unwrap_or_default());
            Self::from_decimal(mantissa, point - digits.len() as i64).as_ref() == Ok(self)
        };
        let (mut digits, point) = (SAFE_DIGITS..SAFE_DIGITS + 3)
            .map(|count| self.significant_digits(count))
            .find(reads_back)
            .unwrap_or_else(|| self.significant_digits(SAFE_DIGITS + 3));
        let needed = digits.trim_end_matches('0').len();
        digits.truncate(if sign == Sign::NoSign { 1 } else { needed });
        (digits, point)
    }
}

fn power_of_ten(exponent: u64) -> BigUint {
    BigUint::from(10u8).pow(exponent as u32)
}

fn divide_to_even(dividend: &BigUint, divisor: &BigUint) -> BigUint {
    let quotient = dividend / divisor;
    let twice_remainder = (dividend - &quotient * divisor) << 1u8;
    let up = twice_remainder
        .cmp(divisor)
        .then(quotient.bit(0).cmp(&false));
    quotient + u8::from(up.is_gt())
}

/// Writes `digits` with a decimal point after the first `point` of them, padding with zeros.
pub(crate) fn positional(digits: &str, point: i64) -> String {
    let distance = point.unsigned_abs() as usize;
    if point <= 0 {
        return format!("0.{}{digits}", "0".repeat(distance));
    }
    match digits.split_at_checked(distance) {
        Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
        _ => format!("{digits}{}", "0".repeat(distance - digits.len())),
    }
}

impl From<i64> for Number {
    fn from(small: i64) -> Self {
        Self(Form::Small(small))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Some(left), Some(right)) = (self.as_i64(), other.as_i64()) {
            return left.cmp(&right);
        }
        let (left, right, _) = self.aligned(other);
        left.cmp(&right)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(small) = self.as_i64() {
            return write!(f, "{small}");
        }
        let (digits, point) = self.shortest_digits();
        let sign = if self.is_negative() { "-" } else { "" };
        write!(f, "{sign}{}", positional(&digits, point))
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
