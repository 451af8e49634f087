//! Findings that say the same of several objects, as one line.

use std::collections::BTreeMap;
use std::fmt;

use crate::Finding;

/// Of one group's objects, and of one check's groups.
const LISTED: usize = 25;
/// Past this many objects, the waiver of the whole check is the one to type.
const WAIVERS_LISTED: usize = 5;

/// Findings that differ only in their objects.
#[derive(Debug)]
pub struct FindingGroup<'a>(Vec<&'a Finding>);

impl<'a> FindingGroup<'a> {
    /// The groups, in the order of their first findings.
    pub fn all(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Self> {
        let (mut groups, mut places) = (Vec::<Self>::new(), BTreeMap::new());
        for finding in findings {
            let key = (&finding.check, finding.severity, &finding.problem, &finding.remedy);
            let at = *places.entry(key).or_insert(groups.len());
            match groups.get_mut(at) {
                Some(group) => group.0.push(finding),
                None => groups.push(Self(vec![finding])),
            }
        }
        groups
    }

    /// A line for each group, up to a number for each check, and then one that counts that check's other findings.
    pub fn lines(groups: &[Self], line: impl Fn(&Self) -> String) -> Vec<String> {
        let (mut lines, mut counts) = (Vec::new(), BTreeMap::<&str, (usize, usize)>::new());
        for group in groups {
            let (listed, left_out) = counts.entry(&group.0[0].check).or_default();
            if *listed < LISTED {
                *listed += 1;
                lines.push(line(group));
            } else {
                *left_out += group.0.len();
            }
        }
        let rest = counts.into_iter().filter(|(_, (_, left_out))| *left_out > 0);
        lines.extend(rest.map(|(check, (_, left_out))| {
            format!("[{check}] and {left_out} more, which the report and --output json list")
        }));
        lines
    }

    pub(crate) fn fix(&self) -> &str {
        &self.0[0].remedy
    }

    /// The value of `--skip-check` that waives them.
    pub(crate) fn waiver(&self) -> String {
        match self.0.len() {
            ..=WAIVERS_LISTED => Vec::from_iter(self.0.iter().map(|it| it.waiver())).join(","),
            _ => format!("{} for one, or {} for all", self.0[0].waiver(), self.0[0].check),
        }
    }
}

impl fmt::Display for FindingGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let objects = Vec::from_iter(self.0.iter().take(LISTED).map(|it| it.object.as_str()));
        write!(f, "[{}] {}", self.0[0].check, objects.join(", "))?;
        if self.0.len() > LISTED {
            write!(f, " and {} more", self.0.len() - LISTED)?;
        }
        write!(f, ": {}", self.0[0].problem)
    }
}
