//! evcxr's way of taking rich output from a cell.

/// `html` is a fragment of a page.
pub fn show(html: &str) {
    // A line of a user's text must not end the content early.
    let html = html.replace("EVCXR_END_CONTENT", "EVCXR&#95;END_CONTENT");
    println!("EVCXR_BEGIN_CONTENT text/html\n{html}\nEVCXR_END_CONTENT");
}
