use std::fs;

use testkit::contract::Provider;
use testkit::files::PNG;
use testkit::whatsapp::WhatsApp;

use crate::contract::Case;
use crate::images::script_a_drawing;

#[test]
fn a_picture_that_is_no_image_to_whatsapp_goes_as_a_document() {
    let large = [PNG, &vec![0; 5_000_000]].concat();
    for picture in [b"GIF89a\x01\0\x01\0\0\0\0;".to_vec(), b"RIFF\x04\0\0\0WEBPVP8 ".to_vec(), large] {
        let mut case = Case::<WhatsApp>::new(Box::default());
        script_a_drawing(case.bridge.set("bridge.mode", "review"));
        case.start();
        case.chat.say("draw");
        let drawing = testkit::eventually("the drawing", || {
            case.bridge.get("/pending")["pending"].as_array()?.iter().find(|reply| reply["file"].is_object()).cloned()
        });
        let path = drawing["file"]["path"].as_str().unwrap();
        fs::write(path, &picture).unwrap();
        let (status, answer) = case.bridge.confirm(&format!("/pending/{}/send", drawing["id"]));
        assert_eq!(status, 200, "{answer}");

        let sent = case.chat.accepted(1);
        assert!(path.ends_with(sent.request["document"]["filename"].as_str().unwrap()));
        assert!(sent.shown.unwrap().file == Some(picture));
    }
}
