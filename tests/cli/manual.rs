//! The manual, against the programs.

use std::path::Path;
use std::process::Command;

use crate::workspace::{Workspace, csv, examples};

fn page(name: &str) -> String {
    format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"))
}

/// A section of a command's help as the rows of a table.
fn rows(section: &str) -> String {
    let row = |line: &str| {
        let (name, meaning) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
        format!("| `{name}` | {} |\n", meaning.trim().replace('|', "\\|").replace('<', "\\<"))
    };
    // In a wide section, a flag's meaning is on the line below it.
    let joined = section.replace("\n          ", "  ");
    joined.lines().skip(1).filter(|line| !line.contains("--help") && !line.contains("--version")).map(row).collect()
}

/// Set `UPDATE=1` to write the page again.
#[test]
fn the_page_of_commands_says_what_the_help_does() {
    let here = Workspace::new();
    let overview = here.run("-h");
    let listed = overview.split("\n\n").find(|section| section.starts_with("Commands:")).unwrap();
    let names = listed.lines().skip(1).filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");

    let mut text = "# Commands\n\nEach command's `--help` says the same, with examples. The exit status is 2 for bad input, \
                    130 after Ctrl-C, and 1 for any\nother failure, a failed trial included. Answers go to standard output, and \
                    notes and progress to standard error.\n"
        .to_owned();
    let mut seen: Vec<(String, &str)> = Vec::new();
    for name in names.chain(["report"]) {
        let help = here.run(&format!("{name} -h")).replace(".exe", "");
        let mut sections = help.split("\n\n");
        let (about, usage) = (sections.next().unwrap(), sections.next().unwrap().trim_start_matches("Usage: "));
        text += &format!("\n## {name}\n\n{about}.\n\n    {usage}\n");
        for section in sections.filter(|section| !section.starts_with("Example") && !rows(section).is_empty()) {
            let (title, rows) = (section.lines().next().unwrap().trim_end_matches(':'), rows(section));
            text += &match seen.iter().find(|(other, _)| *other == rows && rows.lines().count() > 1) {
                Some((_, first)) => format!("\n{title}: as for [`{first}`](#{first}).\n"),
                None => format!("\n| {title} | |\n| --- | --- |\n{rows}"),
            };
            seen.push((rows, name));
        }
    }
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(page("commands"), &text).unwrap();
    }
    assert!(std::fs::read_to_string(page("commands")).unwrap() == text, "run this test with UPDATE=1");
}

#[test]
#[cfg(unix)]
fn each_command_of_the_guide_works() {
    let here = Workspace::new();
    here.write("reviews.csv", csv(&examples(120)));
    here.write("new.csv", "text\nThe film was good\nThe plot was dull\n");
    let guide = std::fs::read_to_string(page("guide")).unwrap();
    let blocks = guide.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let programs = Path::new(env!("CARGO_BIN_EXE_augstudy")).parent().unwrap();
    let script = format!("PATH='{}':$PATH\n{}", programs.display(), String::from_iter(blocks));
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(here.path("")).env("HF_HUB_OFFLINE", "1");
    shell.env("HF_HUB_CACHE", here.path("hub"));
    let (said, _) = Workspace::finish(shell, 0);

    assert!(said.contains("\\toprule"));
    assert!(here.read("labelled.csv").contains("good,,pos") && here.read("labelled.csv").contains("dull,,neg"));
    for input in guide.split("\\input{").skip(1).map(|rest| rest.split('}').next().unwrap()) {
        assert!(here.path(&format!("paper/{input}.tex")).exists(), "{input}");
    }
}
