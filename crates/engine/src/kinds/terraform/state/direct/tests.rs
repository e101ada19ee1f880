use stack_hcl_parse::eval::Value;

use super::settings::Address;
use super::{Expected, Settings, address};
use crate::kinds::terraform::state::initialised::Arguments;
use crate::system::http::testing::host;

/// `text` is a backend and its arguments. `$` marks a variable, `+` one that only the stage has,
/// `@` the workspace, and `1.5` an engine that may be that old.
fn locate(text: &str) -> (Result<String, String>, Settings) {
    let words = Vec::from_iter(text.split(' '));
    let marked = |mark: char| {
        let words = words.iter().filter_map(|it| it.strip_prefix(mark));
        Vec::from_iter(words.filter_map(|it| it.split_once('=')))
    };
    let arguments = (words.iter().filter(|it| it.starts_with(char::is_lowercase)))
        .filter_map(|it| it.split_once('='))
        .map(|(name, text)| (name.to_owned(), Value::string(text)));
    let workspace = words.iter().find_map(|it| it.strip_prefix('@'));
    let process = [vec![("HOME", "/nonexistent")], marked('$')].concat();
    let stage = host(&[process.clone(), marked('+')].concat());
    let mut settings = Settings::new(&Arguments::from_iter(arguments), workspace, stage);
    settings.may_be_old = words.contains(&"1.5");
    let found = address(words[0], &mut settings, &host(&process)).map(|found| match found {
        Address::Object { bucket, key } => {
            let bucket = percent_encoding::percent_decode_str(bucket.as_str());
            format!("{} {key}", bucket.decode_utf8_lossy().trim_end_matches('?'))
        }
        Address::Http { url, .. } => url.to_string(),
    });
    (found, settings)
}

fn expand(text: &str) -> String {
    text.replace("S3 ", "s3 bucket=b key=k region=r ").replace(
        "AZ ",
        "azurerm storage_account_name=a container_name=c key=k ",
    )
}

#[test]
fn a_state_is_looked_for_where_the_engine_keeps_it() {
    #[rustfmt::skip]
    let table = [
        ("S3 encrypt=true dynamodb_table=t @default $AWS_PAGER=less", "s3://b?region=r k"),
        ("S3 @dev", "s3://b?region=r env:/dev/k"),
        ("S3 @dev workspace_key_prefix=a/b/", "s3://b?region=r a/b/dev/k"),
        ("S3 workspace_key_prefix=a", "s3://b?region=r k"),
        ("s3 bucket=b key=k $AWS_REGION=x +AWS_REGION=y", "s3://b?region=y k"),
        ("S3 endpoints.s3=http://a $AWS_ENDPOINT_URL_S3=http://b 1.5", "s3://b?region=r&endpoint=http://a k"),
        ("S3 $AWS_ENDPOINT_URL=http://a $AWS_S3_ENDPOINT=http://b", "s3://b?region=r&endpoint=http://b k"),
        ("S3 +AWS_ACCESS_KEY_ID=i +AWS_ENDPOINT_URL=http://a", "s3://b?region=r&endpoint=http://a k"),
        ("S3 profile=p $AWS_ACCESS_KEY_ID=i", "s3://b?region=r&profile=p k"),
        ("S3 profile=p access_key=i secret_key=s", "s3://b?region=r k"),
        ("S3 assume_role.role_arn=x assume_role.external_id=y +AWS_PROFILE=p", "s3://b?region=r&role_arn=x&external_id=y k"),
        ("gcs bucket=b", "gs://b default.tfstate"),
        ("gcs bucket=b prefix=/p/q/ @dev impersonate_service_account=x", "gs://b?impersonate_service_account=x p/q/dev.tfstate"),
        ("AZ access_key=x resource_group_name=g", "az://c?account=a k"),
        ("AZ use_azuread_auth=true @dev", "az://c?account=a kenv:dev"),
        ("http address=http://a/s lock_address=http://a/l $TF_HTTP_ADDRESS=http://b", "http://a/s"),
        ("consul path=a/b @dev datacenter=d $CONSUL_HTTP_ADDR=https://c:1", "https://c:1/v1/kv/a/b-env:dev?raw&dc=d"),
        ("consul path=a address=c:1", "http://c:1/v1/kv/a?raw"),
    ];
    for (backend, place) in table {
        assert_eq!(
            locate(&expand(backend)).0.as_deref(),
            Ok(place),
            "{backend}"
        );
    }
}

#[test]
fn whatever_is_not_understood_is_left_to_the_engine() {
    #[rustfmt::skip]
    let table = [
        ("pg conn_str=x", "`pg`"),
        ("s3 region=r", "`bucket`"),
        ("s3 bucket=arn:aws:s3/x key=k region=r", "bucket's name"),
        ("S3 of_a_later_release=x", "`of_a_later_release`"),
        ("S3 sse_customer_key=x", "`sse_customer_key`"),
        ("S3 allowed_account_ids=1", "`allowed_account_ids`"),
        ("S3 assume_role.role_arn=x assume_role.policy=y", "`assume_role.policy`"),
        ("S3 workspace_key_prefix= @dev", "`workspace_key_prefix`"),
        ("S3 access_key=i", "a part of"),
        ("S3 endpoint=http://a dynamodb_table=t", "`dynamodb_table`"),
        ("S3 $AWS_SSE_CUSTOMER_KEY=x", "AWS_SSE_CUSTOMER_KEY"),
        ("S3 $AWS_ENDPOINT=http://a", "AWS_ENDPOINT is"),
        ("S3 +AWS_USE_FIPS_ENDPOINT=true", "FIPS"),
        ("S3 $AWS_CONFIG_FILE=config", "relative"),
        ("S3 $TF_ENCRYPTION=x", "TF_ENCRYPTION"),
        ("S3 $HOME=", "HOME"),
        ("S3 profile=p skip_metadata_api_check=true", "changes AWS_EC2_METADATA_DISABLED"),
        ("S3 skip_metadata_api_check=1", "changes AWS_EC2_METADATA_DISABLED"),
        ("S3 $AWS_ENDPOINT_URL=http://a 1.5", "1.5"),
        ("S3 profile=p $AWS_ACCESS_KEY_ID=i 1.5", "1.5"),
        ("S3 role_arn=x endpoints.sts=http://a $AWS_ACCESS_KEY_ID=i", "STS"),
        ("S3 role_arn=x $AWS_ACCESS_KEY_ID=i +AWS_ENDPOINT_URL=http://a", "changes AWS_ENDPOINT_URL"),
        ("S3 profile=p +AWS_ACCESS_KEY_ID=i", "changes AWS_ACCESS_KEY_ID"),
        ("gcs bucket=b encryption_key=x", "`encryption_key`"),
        ("gcs bucket=b credentials=key.json", "relative"),
        ("gcs bucket=b $STORAGE_EMULATOR_HOST=a", "STORAGE_EMULATOR_HOST"),
        ("gcs bucket=b $GOOGLE_BASE_URL=http://a", "GOOGLE_BASE_URL"),
        ("gcs bucket=b storage_custom_endpoint=http://a/x/storage/v1/", "unusual path"),
        ("AZ resource_group_name=g", "account's key"),
        ("AZ access_key=x $ARM_METADATA_HOSTNAME=a", "ARM_METADATA_HOSTNAME"),
        ("AZ access_key=x environment=german", "german"),
        ("http address=http://a @dev", "workspaces"),
        ("http address=http://a client_certificate_pem=x", "`client_certificate_pem`"),
        ("consul path=a address=c $CONSUL_NAMESPACE=n", "CONSUL_NAMESPACE"),
        ("consul path=a address=c $CONSUL_HTTP_ADDR=https://d", "scheme"),
        ("consul path=a/../b address=c", "plain"),
    ];
    for (backend, why) in table {
        let doubt = locate(&expand(backend)).0.unwrap_err();
        assert!(doubt.contains(why), "{backend}: {doubt}");
    }
}

#[test]
fn a_profile_with_an_endpoint_is_left_to_the_engine() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("config");
    // The comment is in Latin-1.
    let config = b"# \xe9quipe\n[default]\nregion = r\n[profile mock]\nendpoint_url = http://a\n\
        [profile vm]\nec2_metadata_service_endpoint = http://b\n";
    std::fs::write(&file, config).unwrap();
    let backend = expand(&format!("S3 $AWS_CONFIG_FILE={}", file.display()));
    assert!(locate(&backend).0.is_ok());
    for choice in ["profile=mock", "+AWS_PROFILE=mock", "profile=vm"] {
        let doubt = locate(&format!("{backend} {choice}")).0.unwrap_err();
        assert!(doubt.contains("profile"), "{doubt}");
    }
}

#[test]
fn the_login_is_the_backends_own() {
    #[rustfmt::skip]
    let table = [
        ("S3 access_key=i secret_key=s $AWS_ACCESS_KEY_ID=x $AWS_SESSION_TOKEN=y", "AWS_ACCESS_KEY_ID=i AWS_SECRET_ACCESS_KEY=s"),
        ("S3 skip_metadata_api_check=true role_arn=x $AWS_ACCESS_KEY_ID=i", "AWS_ACCESS_KEY_ID=i AWS_EC2_METADATA_DISABLED=true"),
        ("gcs bucket=b credentials=/k $GOOGLE_BACKEND_CREDENTIALS=/x", "GOOGLE_BACKEND_CREDENTIALS=/k"),
        ("AZ sas_token=s $ARM_CLIENT_SECRET=x $AZURE_STORAGE_ENDPOINT=http://a", "ARM_SAS_TOKEN=s"),
        ("AZ client_id=i $ARM_USE_AZUREAD=true", "ARM_CLIENT_ID=i ARM_USE_AZUREAD=true ARM_USE_MSI=false"),
    ];
    for (backend, variables) in table {
        let (found, settings) = locate(&expand(backend));
        found.unwrap();
        let set = settings
            .host
            .env
            .iter()
            .filter(|it| !it.1.is_empty() && it.0 != "HOME");
        let set = set.map(|(name, value)| format!("{}={}", name.display(), value.display()));
        assert_eq!(Vec::from_iter(set).join(" "), variables);
    }
}

#[test]
fn only_the_expected_state_is_taken() {
    let state = |lineage: &str, serial: u64, outputs: &str| {
        format!(
            r#"{{"version":4,"lineage":"{lineage}","serial":{serial},"outputs":{{{outputs}}}}}"#
        )
    };
    let output = r#""a":{"value":1,"type":"number"}"#;
    let encrypted = r#"{"lineage":"ours","serial":5,"encrypted_data":"AA=="}"#;
    let known = Expected {
        lineages: vec!["ours".to_owned()],
        least_serial: 5,
    };
    // Whether it is taken when the lineage is known, and when nothing is.
    for (text, is_taken) in [
        (state("ours", 5, output), [true, true]),
        (state("ours", 6, ""), [true, false]),
        (state("ours", 4, output), [false, true]),
        (state("theirs", 9, output), [false, true]),
        (state("", 9, output), [false, false]),
        (encrypted.to_owned(), [false, false]),
        (String::new(), [false, false]),
        ("<html>".to_owned(), [false, false]),
    ] {
        let found = [&known, &Expected::default()].map(|it| it.check(text.as_bytes()).is_ok());
        assert_eq!(found, is_taken, "{text}");
    }
}
