//! Runs the manual's commands, and checks its links and its list of flags. `CONTRIBUTING.md` has the rules for a page.

mod output;
mod page;
mod shared_hub;
mod shell;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Context;
use regex::Regex;

use crate::support::*;
use page::{Kind, Page, Step};
use shared_hub::SharedHub;
use shell::Shell;

#[test]
fn every_command_prints_what_its_page_shows() {
    let wanted = std::env::var("HUBGATE_TEST_PAGE").unwrap_or_default();
    let mut hub = SharedHub::start().unwrap();
    let mut failures = Vec::new();
    let mut pages_run = 0;
    for page in Page::all().iter().filter(|page| page.path.to_string_lossy().contains(&wanted)) {
        let steps = page.steps().unwrap();
        if steps.is_empty() {
            continue;
        }
        pages_run += 1;
        if let Err(error) = follow(&steps, &mut hub) {
            failures.push(format!("{}: {error:#}", page.path.display()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(pages_run > 0, "no page has a command");
}

/// Does what a reader of one page would do.
fn follow(steps: &[Step], hub: &mut SharedHub) -> anyhow::Result<()> {
    match steps[0].kind() {
        Kind::Sandbox => {}
        Kind::Install => hub.prepare_without_hubgate()?,
        _ => hub.prepare()?,
    }
    let mut shell = Shell::open(hub)?;
    for step in steps {
        shell.run(step, hub).with_context(|| format!("line {}: $ {}", step.line, step.command))?;
    }
    Ok(())
}

#[test]
fn every_relative_link_resolves() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in Page::all() {
        for found in link.captures_iter(&page.prose()) {
            let target = match &found[1] {
                "" => page.path.clone(),
                file => page.path.with_file_name(file),
            };
            let has = |anchor: regex::Match| Page::read(&target).anchors().contains(anchor.as_str());
            if !target.exists() || !found.get(2).is_none_or(has) {
                broken.push(format!("{}: {}", page.path.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_reference_has_every_command_and_flag() {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^  (?:-\w,|   ) (--[a-z-]+)").unwrap());
    let reference = Page::read(Path::new("docs/reference/commands.md"));
    let mut missing = Vec::new();
    let mut commands = vec![String::from("hubgate")];
    while let Some(command) = commands.pop() {
        let help = Ran::of(Command::new(PROGRAM).args(command.split(' ').skip(1)).arg("--help"), "").ok();
        commands.extend(subcommands(&help).map(|name| format!("{command} {name}")));
        let Some(section) = reference.section(&command) else {
            missing.push(command);
            continue;
        };
        let documented = [section, reference.section("Shared flags").unwrap()].concat();
        for found in FLAG.captures_iter(&help) {
            let flag = &found[1];
            if !["`", " "].iter().any(|end| documented.contains(&format!("`{flag}{end}"))) {
                missing.push(format!("{command} {flag}"));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    list.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).filter(|name| !["", "help"].contains(name))
}
