//! A page open in Chromium, which is driven by its DevTools protocol through a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium reads commands from descriptor 3, and answers on 4.
const START: &str = r#"exec timeout 300 "$@" 3<&0 4>&1 </dev/null >&2"#;
const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
    --no-first-run --disable-background-networking --disable-component-update --disable-sync \
    --disable-dev-shm-usage";

pub struct Browser {
    child: Child,
    answers: Box<dyn BufRead>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    profile: TempDir,
}

impl Browser {
    /// None, loudly, if Chromium is not installed.
    pub fn start() -> Option<Self> {
        let program = krec_test_tools::tool("chromium")?.join("chromium");
        let (profile, mut command) = (TempDir::new().unwrap(), Command::new("sh"));
        command.args(["-c", START, "sh"]).arg(program).args(FLAGS.split_whitespace());
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND");
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        // SAFETY: it only returns a number.
        if unsafe { libc::geteuid() } == 0 {
            command.arg("--no-sandbox");
        }
        let log = std::fs::File::create(profile.path().join("log")).unwrap();
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let answers = Box::new(BufReader::new(child.stdout.take().unwrap()));
        let mut browser = Self { child, answers, session: None, calls: 0, events: vec![], profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    /// Loads a file. It must ask for nothing else, and break no rule of its own policy.
    pub fn open(&mut self, file: &Path) {
        let url = format!("file://{}", file.display());
        self.events.clear();
        self.call("Page.navigate", json!({"url": url}));
        while self.seen("Page.loadEventFired").is_empty() {
            self.receive();
        }
        assert_eq!(self.eval::<String>("location.href"), url);
        let requests = self.seen("Network.requestWillBeSent");
        assert_eq!(requests.iter().map(|one| &one["request"]["url"]).collect::<Vec<_>>(), [&url]);
        assert_eq!(self.seen("Log.entryAdded"), [] as [&Value; 0]);
    }

    /// Sets the window's width, and the colour scheme: `light` or `dark`.
    pub fn look(&mut self, width: u32, scheme: &str) {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", features);
    }

    #[track_caller]
    pub fn eval<T: DeserializeOwned>(&mut self, expression: &str) -> T {
        let question = json!({"expression": expression, "returnByValue": true});
        let answer = self.call("Runtime.evaluate", question);
        serde_json::from_value(answer["result"]["value"].clone())
            .unwrap_or_else(|error| panic!("`{expression}` gave {answer}: {error}"))
    }

    /// An expression in `e`, for each element that matches `selector`.
    #[track_caller]
    pub fn each<T: DeserializeOwned>(&mut self, selector: &str, expression: &str) -> Vec<T> {
        self.eval(&format!("[...document.querySelectorAll({selector:?})].map(e => {expression})"))
    }

    fn seen(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|one| one["method"] == method).map(|one| &one["params"]).collect()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        // If Chromium is gone, `receive` says why.
        let _ = self.child.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes());
        loop {
            let mut answer = self.receive();
            if answer["id"] == self.calls {
                assert!(answer["error"].is_null(), "{method} failed: {answer}");
                return answer["result"].take();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        let log = || std::fs::read_to_string(self.profile.path().join("log")).unwrap();
        assert!(bytes.pop() == Some(0), "Chromium ended, having said:\n{}", log());
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        self.events.push(message.clone());
        message
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe, at which Chromium ends.
        let _ = self.child.wait();
    }
}
