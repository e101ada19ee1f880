//! A server for Terraform's `http` backend that a test can stall or take down.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use stack_e2e::{HttpServer, Request, Test, wait_until};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Health {
    #[default]
    Up,
    /// A write gets no answer until this changes.
    Stalled,
    Down,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub health: Health,
    pub has_stalled_a_write: bool,
    pub states: BTreeMap<String, String>,
    pub locks: BTreeSet<String>,
}

pub(crate) struct StateStore {
    server: HttpServer,
    contents: Arc<Mutex<Contents>>,
}

impl StateStore {
    pub(crate) fn start(t: &Test) -> Self {
        let contents = Arc::<Mutex<Contents>>::default();
        let served = Arc::clone(&contents);
        let server = t.http_server(move |request| {
            wait_until("the end of the stall", || {
                let mut contents = served.lock().unwrap();
                let stalls = contents.health == Health::Stalled && request.method == "POST";
                contents.has_stalled_a_write |= stalls;
                !stalls
            });
            served.lock().unwrap().answer(request)
        });
        Self { server, contents }
    }

    /// A `backend` block for the state at `/NAME`.
    pub(crate) fn backend(&self, name: &str) -> String {
        let address = format!("\"{}/{name}\"", self.server.url);
        format!(
            "backend \"http\" {{\naddress = {address}\nlock_address = {address}\nunlock_address = {address}\nretry_max = 0\n}}\n"
        )
    }

    /// The same at the top of a stack file, which then needs a name.
    pub(crate) fn stack_backend(&self, name: &str) -> String {
        format!("stack {{ name = \"shop\" }}\n{}", self.backend(name))
    }

    pub(crate) fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }
}

impl Contents {
    fn answer(&mut self, request: &Request) -> (u16, String) {
        let name = request.path.split('?').next().unwrap().to_owned();
        match request.method.as_str() {
            _ if self.health == Health::Down => return (503, String::new()),
            "LOCK" if !self.locks.insert(name.clone()) => return (423, "{}".to_owned()),
            "UNLOCK" => drop(self.locks.remove(&name)),
            "POST" => {
                let state = String::from_utf8(request.body.clone()).unwrap();
                self.states.insert(name, state);
            }
            "GET" => {
                let state = self.states.get(&name).cloned();
                return state.map_or((404, String::new()), |state| (200, state));
            }
            _ => {}
        }
        (200, String::new())
    }
}
