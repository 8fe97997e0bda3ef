//! The commands that the troubleshooting page tells an operator to run on a member.

use crate::support::assert_has;

const PAGE: &str = include_str!("../../docs/troubleshooting.md");

/// The block of this `index` under the heading `section`.
pub fn steps(section: &str, index: usize) -> &'static str {
    let text = PAGE.split_once(&format!("## {section}\n")).unwrap().1;
    text.split("```sh\n").nth(index + 1).unwrap().split_once("```").unwrap().0
}

/// The same, with an invitation's `command` in the place that they leave for it.
pub fn steps_with_invitation(section: &str, index: usize, command: &str) -> String {
    let steps = steps(section, index);
    assert_has(steps, &["sh invitation.sh"]);
    steps.replace("sh invitation.sh", command.trim_end())
}
