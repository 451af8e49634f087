//! A count, or a share of a total that is known later.

use std::fmt;
use std::str::FromStr;

/// `3` or `33%`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    /// This many.
    Count(u32),
    /// This share of the total, from 0 to 100.
    Percent(u32),
}

impl Amount {
    /// How many out of `total`. A share is rounded up, so only 0% of something gives none.
    pub fn of(self, total: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(share) => {
                u32::try_from((u64::from(total) * u64::from(share)).div_ceil(100)).unwrap_or(total)
            }
        }
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = match text.trim().strip_suffix('%') {
            Some(share) => {
                share.trim().parse().ok().filter(|share| *share <= 100).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Count),
        };
        amount.ok_or_else(|| format!("`{text}` is not an amount, such as 3 or 33%"))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

super::travels_as_text!(Amount, "amount");
