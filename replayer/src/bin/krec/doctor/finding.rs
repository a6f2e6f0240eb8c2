//! What the doctor finds, and how that is printed.

use std::fmt::{self, Display};

use krec_capture::{Api, DeviceInfo, printable};
use serde::{Deserialize, Serialize};

/// How a check came out. The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// krec works, less well.
    Warning,
    /// The machine has no such GPU, or no software for it.
    Absent,
    /// Nothing failed, but the self-test could not be run.
    Untested,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    check: String,
    status: Status,
    detail: String,
    remedy: Option<String>,
}

impl Finding {
    pub fn new(status: Status, check: &str, detail: impl Display) -> Self {
        Self { check: check.into(), status, detail: detail.to_string(), remedy: None }
    }

    pub fn ok(check: &str, detail: impl Display) -> Self {
        Self::new(Status::Ok, check, detail)
    }

    pub fn warning(check: &str, detail: impl Display) -> Self {
        Self::new(Status::Warning, check, detail)
    }

    pub fn failed(check: &str, detail: impl Display) -> Self {
        Self::new(Status::Failed, check, detail)
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }
}

#[derive(Serialize)]
pub struct VendorReport {
    api: Api,
    status: Status,
    devices: Vec<DeviceInfo>,
    checks: Vec<Finding>,
}

impl VendorReport {
    pub fn new(api: Api, devices: Vec<DeviceInfo>, checks: Vec<Finding>) -> Self {
        let is_tested = checks.iter().any(|finding| finding.check == super::round_trip::REPLAY);
        let status = match checks.iter().map(|finding| finding.status).max() {
            Some(worst) if is_tested || worst > Status::Warning => worst,
            _ => Status::Untested,
        };
        Self { api, status, devices, checks }
    }

    fn passes(&self) -> bool {
        self.status <= Status::Warning
    }
}

/// All of it, as `--json` prints it.
#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    krec_version: &'static str,
    checks: Vec<Finding>,
    vendors: Vec<VendorReport>,
}

impl Report {
    pub fn new(checks: Vec<Finding>, vendors: Vec<VendorReport>) -> Self {
        let mut report =
            Self { ok: false, krec_version: env!("CARGO_PKG_VERSION"), checks, vendors };
        report.ok = report.failures() == 0 && report.vendors.iter().any(VendorReport::passes);
        report
    }

    fn failures(&self) -> u64 {
        let all = self.checks.iter().chain(self.vendors.iter().flat_map(|vendor| &vendor.checks));
        all.filter(|finding| finding.status == Status::Failed).count() as u64
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (status, check) = (format!("{:?}", self.status).to_lowercase(), &self.check);
        // These quote paths, variables and drivers.
        writeln!(f, "  {status:8} {check:10} {}", printable(&self.detail, 1000))?;
        let mut remedy = self.remedy.iter().map(|remedy| printable(remedy, 1000));
        remedy.try_for_each(|remedy| writeln!(f, "  {:19} remedy: {remedy}", ""))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "krec {}", self.krec_version)?;
        self.checks.iter().try_for_each(|finding| finding.fmt(f))?;
        for VendorReport { api, checks, .. } in &self.vendors {
            writeln!(f, "{api}")?;
            checks.iter().try_for_each(|finding| finding.fmt(f))?;
        }
        let passing = self.vendors.iter().filter(|vendor| vendor.passes());
        let passing = Vec::from_iter(passing.map(|vendor| vendor.api.to_string())).join(", ");
        let failed = krec_capture::count(self.failures(), "check", "checks");
        match (self.failures(), &*passing) {
            (0, "") => {
                writeln!(f, "\nThere is no GPU to record or replay on. Captures can be read.")
            }
            (0, _) => writeln!(f, "\nThis machine can record and replay on {passing}."),
            (_, "") => writeln!(f, "\n{failed} failed."),
            _ => writeln!(f, "\n{failed} failed. The self-test passed on {passing}."),
        }
    }
}
