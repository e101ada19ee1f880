//! Positions, bad requests, and the server's life.

use super::*;

#[test]
fn positions_are_right_in_both_encodings_however_the_files_are_saved() {
    let stack = "locals { größe = [\"🚀é\", var.nope] }\r\nterraform \"net\" {\r\n  source = \"./mö dule\"\r\n  inputs = { /* 🚀 */ cidr = \"🚀${local.größe[0]}\" }\r\n}\r\n";
    let t = project(&format!("\u{feff}{stack}"));
    t.write("mö dule/ü.tf", "\u{feff}/* 🚀 */ variable \"cidr\" {}\r\n");
    for (encoding, mark) in [
        ("utf-8", ""),
        ("utf-16", ""),
        ("utf-8", "\u{feff}"),
        ("utf-16", "\u{feff}"),
    ] {
        let mut editor = start(
            &t,
            &[],
            json!({ "general": { "positionEncodings": [encoding] } }),
        );
        editor.set(MAIN, &format!("{mark}{stack}")).unwrap();
        assert_eq!(
            editor.received[0]["result"]["capabilities"]["positionEncoding"],
            encoding
        );
        assert_eq!(marked(&mut editor), ["stack.hcl: var.nope"]);
        let found = ask(&mut editor, "definition", MAIN, "*/ |cidr");
        assert_eq!(located(&editor, &found), "mö dule/ü.tf: variable \"cidr\"");
        let found = ask(&mut editor, "references", MAIN, "{ größe| =");
        let found = Vec::from_iter(
            found
                .as_array()
                .unwrap()
                .iter()
                .map(|it| located(&editor, it)),
        );
        assert_eq!(found, ["stack.hcl: größe"; 2]);

        editor
            .set(MAIN, &format!("{mark}locals {{\r\na=\"🚀\"\r\n}}"))
            .unwrap();
        let edits = ask(&mut editor, "formatting", MAIN, "|locals");
        assert_has(
            &editor.edited(MAIN, &edits).unwrap(),
            &[&format!("{mark}locals {{\r\n  a = \"🚀\"\r\n}}")],
        );
    }
}

#[test]
fn a_bad_request_gets_an_error_and_the_server_goes_on() {
    let t = project("locals {\n  a = 1\n}\n");
    let mut editor = edit(&t);
    let error = |editor: &mut Editor, method, params| {
        editor.request(method, params).unwrap_err().to_string()
    };
    assert_has(&error(&mut editor, "no/such", json!({})), &["-32601"]);
    for params in [
        json!(null),
        json!([1]),
        json!({ "textDocument": { "uri": "x" }, "position": { "line": -1.5 } }),
    ] {
        assert_has(
            &error(&mut editor, "textDocument/hover", params.clone()),
            &["-32602"],
        );
        assert_has(
            &error(&mut editor, "textDocument/completion", params.clone()),
            &["-32602"],
        );
        editor.notify("textDocument/didChange", params).unwrap();
    }
    editor.send("{ not json").unwrap();
    editor.wait_for(|it| it["error"]["code"] == -32700).unwrap();
    for uri in [
        editor.uri(MAIN),
        editor.uri("missing.hcl"),
        "untitled:one".to_owned(),
    ] {
        for (line, character) in [(99, 0), (1, u32::MAX), (u32::MAX, u32::MAX)] {
            let position = json!({ "line": line, "character": character });
            let params =
                json!({ "textDocument": { "uri": uri }, "position": position, "more": 0.1 });
            editor.request("textDocument/hover", params).unwrap();
        }
    }
    assert_has(
        &hover(&mut editor, " |a = 1"),
        &["local.a: number", "value: 1"],
    );
    assert!(editor.shut_down().unwrap().success());
}

#[test]
fn an_editor_that_can_watch_files_is_asked_to() {
    let t = project("");
    let capabilities =
        json!({ "workspace": { "didChangeWatchedFiles": { "dynamicRegistration": true } } });
    let mut editor = start(&t, &[], capabilities);
    let request = editor
        .wait_for(|it| it["method"] == "client/registerCapability")
        .unwrap();
    assert_has(&request.to_string(), &["didChangeWatchedFiles", "tf,"]);
    editor
        .send(&json!({ "id": request["id"], "result": null }).to_string())
        .unwrap();
    assert!(editor.shut_down().unwrap().success());
    assert!(!editor.received.iter().any(|it| it["error"].is_object()));
}
