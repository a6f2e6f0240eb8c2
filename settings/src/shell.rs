//! Writes commands for a user to paste into a shell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use krec_capture::is_obeyed;

/// The variable in which `krec record` leaves its own command, without its flags, for the processes
/// under it. It is no setting for users.
pub const VARIABLE: &str = "KREC_COMMAND";

/// `word` as a shell reads it back, with nothing in it that a terminal would obey.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+./:,@".contains(c);
    match word.as_ref().to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) if !text.contains(is_obeyed) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", word.as_ref().as_bytes().escape_ascii()),
    }
}

/// The command that has these words.
pub fn line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// A pattern for `KREC_KERNEL` that selects this kernel alone.
pub fn only(kernel: &str) -> String {
    format!("^{}$", regex::escape(kernel))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_each_word_back() {
        let words: [&[u8]; 7] =
            [b"a/b", b"", b"it's $HOME", b"*", b"\x1b[2Jab\n'\\", b"\xffa", "é\u{202e}".as_bytes()];
        let line = line(words.map(OsStr::from_bytes));
        assert!(!line.contains(is_obeyed), "{line}");
        let echo = Command::new("bash").args(["-c", &format!("printf '%s|' {line}")]).output();
        assert_eq!(echo.unwrap().stdout, words.map(|word| [word, b"|"].concat()).concat());
    }
}
