//! An AWS account whose EKS cluster is a real API server.
//!
//! moto answers every request that it can. It has no access entries and makes up a cluster's
//! address, so a server in front of it fills those in.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::{Value, json};
use stack_e2e::{HttpServer, Request, Running, Test, http};
use xtask::tools::capture;

pub const ADMIN: &str = "arn:aws:iam::123456789012:role/deploy";
const REGION: &str = "eu-west-1";

pub struct Account {
    front: Arc<Front>,
    _server: HttpServer,
    _namespace_controller: Running,
}

/// A request that took something out of the account.
#[derive(Clone, Debug)]
pub struct Removal {
    /// The action of an EC2 or IAM request, or the path of an EKS one.
    pub what: String,
    /// What the cluster held at that moment.
    pub in_cluster: Vec<String>,
}

impl Account {
    /// Points the aws provider at the account, and puts an `aws` command on `PATH`.
    pub fn open(t: &Test) -> Self {
        let cluster = t.kubernetes();
        let front = Arc::new(Front {
            moto: t.moto().url.clone(),
            endpoint: cluster.url.clone(),
            authority: BASE64_STANDARD.encode(t.read(&cluster.certificates.ca)),
            kubectl: t.tool("kubectl"),
            kubeconfig: cluster.kubeconfig.clone(),
            records: Mutex::default(),
        });
        let answering = front.clone();
        let server = t.http_server(move |request| answering.answer(request));
        t.set_env("AWS_ENDPOINT_URL", &server.url);

        // This user has no rights until its access entry gets a policy.
        front.kubectl("create serviceaccount deploy");
        let token = front.kubectl("create token deploy --duration=24h");
        let credential = json!({
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "kind": "ExecCredential",
            "status": { "token": token.trim() },
        });
        t.add_program("aws", &format!("#!/bin/sh\necho '{credential}'\n"));
        t.unset_env("KUBECONFIG");

        let options = [
            "--controllers=namespace",
            "--leader-elect=false",
            "--secure-port=0",
            "--kubeconfig",
        ];
        let controller = t.command("kube-controller-manager", &options);
        Self {
            front,
            _server: server,
            _namespace_controller: controller.arg(&cluster.kubeconfig).spawn(),
        }
    }

    /// Runs `kubectl` as the server's own administrator.
    pub fn kubectl(&self, line: &str) -> String {
        self.front.kubectl(line)
    }

    pub fn in_cluster(&self) -> Vec<String> {
        self.front.in_cluster()
    }

    pub fn removals(&self) -> Vec<Removal> {
        self.front.records.lock().unwrap().removals.clone()
    }

    pub fn cluster_tags(&self, name: &str) -> Value {
        let reply = self.ask("eks", "GET", &format!("/clusters/{name}"), "");
        serde_json::from_str::<Value>(&reply).unwrap()["cluster"]["tags"].take()
    }

    /// The ids of what the account holds, of each kind that the example makes.
    pub fn inventory(&self) -> Vec<String> {
        let ec2 = |action: &str| self.ask("ec2", "POST", "/", &format!("Action={action}"));
        // A NAT gateway stays listed after it is deleted.
        let listings = [
            ec2("DescribeVpcs"),
            ec2("DescribeSubnets"),
            ec2("DescribeRouteTables"),
            ec2("DescribeInternetGateways"),
            ec2("DescribeAddresses"),
            ec2("DescribeNatGateways&Filter.1.Name=state&Filter.1.Value.1=available"),
            self.ask("iam", "POST", "/", "Action=ListRoles"),
        ];
        let id = Regex::new(r"\b(vpc|subnet|rtb|igw|eipalloc|nat)-[0-9a-f]+|role/[\w-]+").unwrap();
        let ids = listings.iter().flat_map(|text| id.find_iter(text));
        let mut found: Vec<_> = ids.map(|id| id.as_str().to_owned()).collect();

        let eks: Value = serde_json::from_str(&self.ask("eks", "GET", "/clusters", "")).unwrap();
        let clusters = eks["clusters"].as_array().unwrap().iter();
        found.extend(clusters.map(|name| format!("cluster/{}", name.as_str().unwrap())));
        let records = self.front.records.lock().unwrap();
        found.extend(records.entry.as_ref().map(|_| "access-entry".to_owned()));
        found.sort();
        found.dedup();
        found
    }

    fn ask(&self, service: &str, method: &str, path: &str, body: &str) -> String {
        // moto takes the region and the service from the signature, and does not check it.
        let scope =
            format!("AWS4-HMAC-SHA256 Credential=test/20250101/{REGION}/{service}/aws4_request");
        let mut headers = vec![("Authorization", scope.as_str())];
        if !body.is_empty() {
            headers.push(("Content-Type", "application/x-www-form-urlencoded"));
        }
        let url = format!("{}{path}", self.front.moto);
        let reply = http::request(method, &url, &headers, body).unwrap();
        assert_eq!(reply.status, 200, "{method} {path} {body}: {}", reply.body);
        reply.body
    }
}

struct Front {
    moto: String,
    endpoint: String,
    authority: String,
    kubectl: PathBuf,
    kubeconfig: PathBuf,
    records: Mutex<Records>,
}

/// There is room for one cluster, with one access entry that has one policy.
#[derive(Default)]
struct Records {
    access_config: Value,
    entry: Option<Value>,
    policy: Option<Value>,
    removals: Vec<Removal>,
}

impl Front {
    fn answer(&self, request: &Request) -> (u16, String) {
        let body = String::from_utf8_lossy(&request.body);
        if let Some(what) = removed_by(request, &body) {
            let in_cluster = self.in_cluster();
            let removals = &mut self.records.lock().unwrap().removals;
            removals.push(Removal { what, in_cluster });
        }
        if !request.path.starts_with("/clusters") {
            return self.forward(request, &body);
        }
        let sent = serde_json::from_str(&body).unwrap_or_default();
        let (status, mut reply) = if request.path.contains("/access-entries") {
            self.access(request, sent)
                .map_or((404, json!({})), |reply| (200, reply))
        } else {
            let (status, reply) = self.forward(request, &body);
            let Ok(mut parsed) = serde_json::from_str(&reply) else {
                return (status, reply);
            };
            self.correct(&sent, &mut parsed);
            (status, parsed)
        };
        if status == 404 {
            // moto says this in a header, which is not passed on.
            reply["__type"] = "ResourceNotFoundException".into();
        }
        (status, reply.to_string())
    }

    fn forward(&self, request: &Request, body: &str) -> (u16, String) {
        let headers = ["authorization", "content-type"];
        let headers = headers.map(|name| Some((name, request.header(name)?)));
        let headers: Vec<_> = headers.into_iter().flatten().collect();
        let url = format!("{}{}", self.moto, request.path);
        let reply = http::request(&request.method, &url, &headers, body).unwrap();
        (reply.status, reply.body)
    }

    /// Makes moto's description of a cluster or a node group true.
    fn correct(&self, sent: &Value, reply: &mut Value) {
        if let Some(cluster) = reply.get_mut("cluster") {
            let mut records = self.records.lock().unwrap();
            if let Some(config) = sent.get("accessConfig") {
                records.access_config = config.clone();
            }
            cluster["accessConfig"] = records.access_config.clone();
            cluster["endpoint"] = self.endpoint.as_str().into();
            cluster["certificateAuthority"] = json!({ "data": self.authority });
        }
        if let Some(nodes) = reply.get_mut("nodegroup") {
            // moto invents an SSH key, which would have the nodes replaced on every apply.
            nodes["remoteAccess"] = Value::Null;
        }
    }

    /// The API of access entries. A policy is a real binding, without which the cluster refuses.
    fn access(&self, request: &Request, mut sent: Value) -> Option<Value> {
        let mut records = self.records.lock().unwrap();
        let is_about_policy = request.path.contains("/access-policies");
        match (request.method.as_str(), is_about_policy) {
            ("POST", false) => {
                sent["clusterName"] = request.path.split('/').nth(2).into();
                sent["createdAt"] = 0.into();
                sent["modifiedAt"] = 0.into();
                Some(json!({ "accessEntry": records.entry.insert(sent) }))
            }
            ("GET", false) => Some(json!({ "accessEntry": records.entry.as_ref()? })),
            ("DELETE", false) => records.entry.take().map(|_| json!({})),
            ("POST", true) => {
                self.kubectl("create clusterrolebinding deploy --clusterrole=cluster-admin --serviceaccount=default:deploy");
                sent["associatedAt"] = 0.into();
                sent["modifiedAt"] = 0.into();
                Some(json!({ "associatedAccessPolicy": records.policy.insert(sent) }))
            }
            ("GET", true) => Some(json!({ "associatedAccessPolicies": records.policy.as_slice() })),
            ("DELETE", true) => {
                records.policy.take()?;
                self.kubectl("delete clusterrolebinding deploy");
                Some(json!({}))
            }
            _ => None,
        }
    }

    /// What the example put there. A release is a secret, and no custom resource outlives its CRD.
    fn in_cluster(&self) -> Vec<String> {
        let found =
            self.kubectl("get namespaces,crds,deployments,secrets --all-namespaces -o name");
        let is_ours = |name: &&str| name.contains("sites");
        found.lines().filter(is_ours).map(str::to_owned).collect()
    }

    fn kubectl(&self, line: &str) -> String {
        let mut command = Command::new(&self.kubectl);
        command.env_clear().env("KUBECONFIG", &self.kubeconfig);
        command.env("HOME", self.kubeconfig.parent().unwrap());
        capture(command.args(line.split(' '))).unwrap()
    }
}

fn removed_by(request: &Request, body: &str) -> Option<String> {
    if request.method == "DELETE" {
        return Some(request.path.clone());
    }
    let action = body
        .split('&')
        .find_map(|field| field.strip_prefix("Action="))?;
    let verbs = ["Delete", "Detach", "Disassociate", "Release"];
    let removes = verbs.iter().any(|verb| action.starts_with(verb));
    removes.then(|| action.to_owned())
}
