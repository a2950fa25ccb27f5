//! Reports: rebuilt from the results alone, and safe for any name.

use std::process::Command;

use crate::questions::{lines, questions};
use crate::workspace::{Workspace, csv, examples, model};

const ODD: &str = r"=a_b & 50% #1 {x} ~^\ <script> [é中]";

/// Two models on a dataset, with odd names and texts throughout.
fn odd_study() -> Workspace {
    let here = Workspace::new();
    here.write(
        "data.csv",
        csv(&examples(120)).replace("The ", "<b>$x^2$</b> \\input{x} 🙂 The ").replace(",pos", ",=1+1"),
    );
    here.edit("path = ", &format!("name = '{ODD}'\npath = "));
    here.edit("\"eda\"]", &format!("\"eda\", '{ODD}']"));
    here.edit(
        "[search]",
        &format!(
            "[[model]]\nid = '{}'\nname = '{ODD}'\n[augmentation.'{ODD}']\nmethod = 'aeda'\n[search]",
            model("distilbert")
        ),
    );
    here.run("run s.toml");
    here
}

#[test]
fn a_report_is_rebuilt_byte_for_byte_from_the_results_alone() {
    let here = Workspace::new();
    here.run("run s.toml");
    std::fs::remove_file(here.path("data.csv")).unwrap();
    here.run("report --out again");
    assert!(here.files("again/s") == here.files("reports/s"));
    assert!(here.read("again/index.html").contains("s/index.html"));

    here.run("report --out again --check");
    here.write("again/s/tables/cells.md", "edited");
    assert!(Workspace::finish(here.command("report --out again --check"), 1).1.contains("cells.md"));
}

#[test]
fn the_page_puts_the_answer_first_and_needs_no_other_file() {
    let here = Workspace::new();
    let said = here.run("run s.toml");
    assert!(
        said.contains("On this training sample")
            && said.contains("smaller than the paper's")
            && said.contains("reports/s/index.html")
    );
    let page = here.read("reports/s/index.html");
    assert!(
        ["On this training sample", "<svg", "id=\"table-cells\"", "<ins>", "Algorithm 1"]
            .map(|part| page.find(part).expect(part))
            .is_sorted()
    );
    assert!(
        !page.contains(" src=") && !page.contains("href=\"http") && !page.contains(here.path("").to_str().unwrap())
    );
}

#[test]
fn names_and_texts_stay_text() {
    let here = odd_study();
    let page = here.read("reports/s/index.html");
    assert_eq!((page.matches("<script>").count(), page.matches("<b>").count()), (1, 0));
    assert!(page.contains(r"=a_b &amp; 50% #1 {x} ~^\ &lt;script&gt; [é中]") && page.contains("id=\"table-rescued\""));
    for (path, bytes) in here.files("reports/s/tables").iter().filter(|(path, _)| path.extension().unwrap() == "csv") {
        let rows =
            csv::ReaderBuilder::new().has_headers(false).from_reader(&bytes[..]).into_records().map(Result::unwrap);
        for row in rows {
            assert!(
                row.iter().all(|cell| !cell.starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok()),
                "{path:?}: {row:?}"
            );
        }
    }
}

#[test]
fn an_unfinished_study_says_so_on_every_table() {
    let here = Workspace::new();
    here.run("run s.toml --shard 1/2");
    let tables: Vec<_> =
        here.files("reports/s/tables").into_iter().filter(|(path, _)| path.extension().unwrap() == "tex").collect();
    assert!(
        tables.len() > 3 && tables.iter().all(|(_, bytes)| String::from_utf8_lossy(bytes).contains("Unfinished: 3 of"))
    );
}

#[test]
fn text_can_be_withheld_and_a_template_replaced() {
    let here = Workspace::new();
    here.run("run s.toml");
    here.edit("sizes", "store_text = false\nsizes");
    here.write("mine/methods.tex", "{{ paragraphs | length }} and {{ '50%' }}");
    here.run("run s.toml --templates mine");
    assert!(
        here.files("results")
            .iter()
            .chain(&here.files("reports"))
            .all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains("coast"))
    );
    assert_eq!(here.read("reports/s/methods.tex"), r"5 and 50\%");
    here.write("mine/methods.tex", "{{ nothing }}");
    here.refuses("report --templates mine", &["methods.tex"]);
}

#[test]
fn the_papers_table_2_is_recomputed_from_its_cells() {
    let here = Workspace::new();
    let mut command = here.command("report");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/results/longpre2020"));
    Workspace::finish(command, 0);
    let gains = here.read("reports/longpre2020/tables/gains.csv");
    for row in ["1.275,1.332,0.898,0.868,0.583", "0.867,0.115,0.280,-0.060,0.065", "-0.358,-0.155,0.068,0.417,0.100"] {
        assert!(gains.contains(&format!("better by test,{row}\n")), "{gains}");
    }
    let (wins, below) = (
        here.read("reports/longpre2020/tables/head-to-head.csv"),
        here.read("reports/longpre2020/tables/rejections.csv"),
    );
    assert!(["30,16,1,", "30,16,0,", "30,15,0,"].iter().all(|row| wins.contains(row)), "{wins}");
    assert!([",60,10\n", ",60,30\n", ",60,38\n"].iter().all(|row| below.contains(row)), "{below}");
}

#[test]
#[ignore = "needs pdflatex"]
fn the_latex_compiles_with_no_overfull_box() {
    let here = odd_study();
    let mut command = here.command("report");
    command.args(["--results", concat!(env!("CARGO_MANIFEST_DIR"), "/results")]);
    Workspace::finish(command, 0);
    here.write("gold.jsonl", lines(&questions("$x_1 & {", "cat", 9)));
    for (name, answer) in [("new", "cat \\\\ 50%"), ("old", "cat")] {
        here.write(&format!("{name}.json"), format!(r#"{{"$x_1 & {{1": "{answer}", "$x_1 & {{2": "to"}}"#));
    }
    here.run("score gold.jsonl --predictions new.json --baseline old.json");
    let shipped =
        [("longpre2020", "bert-base/RT/500/bt/vs/none/difference"), ("boba-tiny", "boba/vs/baseline/difference")];
    for (name, key) in [("s", "margin"), ("new-scores", "f1")].into_iter().chain(shipped) {
        let source = here
            .read(&format!("reports/{name}/report.tex"))
            .replace(r"\maketitle", &format!("\\maketitle \\result{{{key}}} \\input{{methods}}"));
        here.write(&format!("reports/{name}/report.tex"), source);
        let mut command = Command::new("pdflatex");
        command
            .args(["-interaction=nonstopmode", "-halt-on-error", "report.tex"])
            .current_dir(here.path("reports").join(name));
        let output = command.output().unwrap();
        let log = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && !log.contains("Overfull") && !log.contains("too large"), "{log}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_fits_a_phone_and_copies_its_latex() {
    let here = odd_study();
    let probe = r#"<iframe src="reports/s/index.html" width="360" onload="
        const page = contentDocument;
        contentWindow.navigator.clipboard.writeText = async text => { document.body.dataset.copied = text; };
        page.querySelector('#table-cells-bert button').click();
        document.body.dataset.fits = page.documentElement.scrollWidth <= page.documentElement.clientWidth;"></iframe>"#;
    let dom = in_chromium(&here, probe);
    let copied = dom.split("data-copied=\"").nth(1).and_then(|rest| rest.split('"').next()).expect(&dom);
    assert_eq!(copied.replace("&amp;", "&").replace("&gt;", ">"), here.read("reports/s/tables/cells-bert.tex"));
    assert!(dom.contains("data-fits=\"true\""), "{dom}");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_of_errors_is_filtered_by_kind_and_by_text() {
    let here = Workspace::new();
    here.write("gold.jsonl", lines(&questions("q", "cat", 9)));
    here.write("mine.json", r#"{"q0": "cat", "q1": "cat to", "q2": "and cat"}"#);
    here.run("score gold.jsonl --predictions mine.json");
    let probe = r#"<iframe src="reports/mine-scores/errors.html" onload="
        const form = contentDocument.forms[0];
        const shown = (field, value) => {
            form.elements[field].value = value;
            form.dispatchEvent(new Event('input'));
            return [...contentDocument.querySelectorAll('li')].filter(error => error.offsetParent).length;
        };
        document.body.dataset.shown = [shown('kind', ''), shown('kind', 'overlapping'), shown('text', 'Q2')];"></iframe>"#;
    assert!(in_chromium(&here, probe).contains("data-shown=\"8,2,1\""));
}

/// The page `probe`, once it has loaded.
fn in_chromium(here: &Workspace, probe: &str) -> String {
    here.write("probe.html", probe);
    let mut command = Command::new("chromium");
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-first-run",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]);
    // Chromium will not start as root with its sandbox on.
    if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
        command.arg("--no-sandbox");
    }
    command.arg(format!("--user-data-dir={}", here.path("profile").display())).arg(here.path("probe.html"));
    Workspace::finish(command, 0).0
}
