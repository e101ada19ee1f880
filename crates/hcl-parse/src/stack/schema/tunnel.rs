//! The `tunnel` block.

use super::block::{Schema, named};
use super::common;
use super::rule::{Fallback, Shape, arguments, rule, text};

arguments! {
    CLUSTER = common::CLUSTER;
    NAMESPACE = text("namespace", "The namespace of the pod or service.")
        .default(Fallback::Text("default"));
    TARGET = text("target",
        "What to connect to: `\"pod/NAME\"` or `\"service/NAME\"`. The pod must be running, but \
         it need not be ready.").required();
    REMOTE_PORT = rule("remote_port", Shape::Integer, "The port of the pod or service.").required();
    LOCAL_PORT = rule("local_port", Shape::Integer,
        "The port to listen on. Without it, `stack` picks the same port on each run, or any free \
         one if that is taken.").otherwise("Picked by `stack`");
    TIMEOUT = common::TIMEOUT.described("How long to wait for a running pod.")
        .default(Fallback::Text("5m"));
    DEPENDS_ON = common::DEPENDS_ON;
}

pub static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    attributes: &[
        (
            "host",
            "The address that the tunnel listens on, `127.0.0.1`.",
        ),
        ("port", "The port that the tunnel listens on."),
        ("url", "The two as a URL: `http://127.0.0.1:PORT`."),
    ],
    ..named(
        "tunnel",
        "Forwards a port on 127.0.0.1 to a pod, as `kubectl port-forward` does. The tunnel is \
         open while a step needs it, during `plan` and `destroy` too.",
    )
};
