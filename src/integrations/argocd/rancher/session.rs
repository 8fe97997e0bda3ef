//! Calls to Rancher as one user, who logs in when there is need and out when there is none.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};

use super::tokens;
use crate::client;
use crate::client::Client;
use crate::credentials::member::{self, Address};

const LOGIN_DESCRIPTION: &str = "hubgate login";
/// Each way to log in, with its way out. The second can be switched off from Rancher 2.14 on.
const LOGINS: [(&str, &str); 2] =
    [("/v1-public/login", "/v1/logout"), ("/v3-public/localProviders/local?action=login", "/v3/tokens?action=logout")];
/// So that a wrong password is not sent once for each cluster.
const REMEMBER_FAILED_LOGIN: Duration = Duration::from_secs(5);
const READ_ATTEMPTS: u32 = 3;
const CALLS_AT_ONCE: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Server {
    pub dial: Address,
    /// The Host header, where that is not the host that is dialled.
    pub host: Option<String>,
}

/// Has no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Login {
    ApiKey(String),
    Password { username: String, password: String },
}

#[derive(Default)]
enum State {
    #[default]
    Out,
    In {
        token: String,
        logout: &'static str,
    },
    Failed {
        why: String,
        at: Instant,
    },
}

pub struct Reply {
    what: String,
    pub status: StatusCode,
    body: hyper::body::Bytes,
}

impl Reply {
    /// Whether this Rancher does not have the route at all.
    pub fn is_absent(&self) -> bool {
        [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::GONE].contains(&self.status)
    }

    /// The error has Rancher's code but not its message, which might repeat what we sent.
    pub fn ok(self) -> anyhow::Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let code = body["code"]
            .as_str()
            .filter(|code| code.len() <= 32 && code.bytes().all(|letter| letter.is_ascii_alphabetic()));
        Err(anyhow!(
            "Rancher answered {} to {}{}",
            self.status,
            self.what,
            code.map(|code| format!(" ({code})")).unwrap_or_default()
        ))
    }

    pub fn json<T: DeserializeOwned>(self) -> anyhow::Result<T> {
        let reply = self.ok()?;
        client::decode(&reply.body).with_context(|| format!("Rancher's answer to {} makes no sense", reply.what))
    }
}

pub struct Session {
    rancher: Client,
    login: Login,
    state: Mutex<State>,
    turns: Semaphore,
}

impl Session {
    pub fn has_ext_key(&self) -> bool {
        matches!(&self.login, Login::ApiKey(key) if key.starts_with(tokens::EXT_PREFIX))
    }

    /// The ID of the token that our calls present, which is its part before the secret.
    pub async fn token_id(&self) -> anyhow::Result<String> {
        let token = self.token(None).await?;
        let (id, _secret) = token.split_once(':').context("the Rancher credential does not have the form NAME:KEY")?;
        Ok(id.into())
    }

    pub async fn probe(&self, prefix: &str, token: &str) -> anyhow::Result<()> {
        member::probe(&self.rancher, prefix, Some(token)).await
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Reply> {
        self.call(Method::GET, path, None).await
    }

    /// What is gone already counts as deleted.
    pub async fn delete(&self, path: &str) -> anyhow::Result<()> {
        let reply = self.call(Method::DELETE, path, None).await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(()) } else { reply.ok().map(drop) }
    }

    /// Takes no turn: a few silent members behind the proxy would hold them all.
    pub async fn get_through_proxy(&self, path: &str) -> anyhow::Result<Reply> {
        self.call_at_once(Method::GET, path, None).await
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<Value>) -> anyhow::Result<Reply> {
        let _turn = self.turns.acquire().await?;
        self.call_at_once(method, path, body).await
    }

    /// A 401 means that nothing was done, so after a new login even a POST can be sent again.
    async fn call_at_once(&self, method: Method, path: &str, body: Option<Value>) -> anyhow::Result<Reply> {
        let token = self.token(None).await?;
        let reply = self.send(&method, path, Some(&token), body.as_ref()).await?;
        if reply.status != StatusCode::UNAUTHORIZED || matches!(self.login, Login::ApiKey(_)) {
            return Ok(reply);
        }
        self.send(&method, path, Some(&self.token(Some(&token)).await?), body.as_ref()).await
    }

    /// Only a read is repeated.
    async fn send(
        &self,
        method: &Method,
        path: &str,
        token: Option<&str>,
        body: Option<&Value>,
    ) -> anyhow::Result<Reply> {
        let what = format!("{method} {}", path.split('?').next().unwrap_or_default());
        let mut attempts = 0;
        loop {
            let request = member::request(
                method.clone(),
                path,
                token,
                body.map(|body| body.to_string().into()).unwrap_or_default(),
            )?;
            let (status, body) = self.rancher.exchange("rancher", request).await.context("Rancher")?;
            attempts += 1;
            if method != Method::GET || !status.is_server_error() || attempts == READ_ATTEMPTS {
                return Ok(Reply { what, status, body });
            }
            tokio::time::sleep(Duration::from_millis(200) * attempts).await;
        }
    }

    async fn token(&self, rejected: Option<&str>) -> anyhow::Result<String> {
        let (username, password) = match &self.login {
            Login::ApiKey(key) => return Ok(key.clone()),
            Login::Password { username, password } => (username, password),
        };
        let mut state = self.state.lock().await;
        match &*state {
            State::In { token, .. } if Some(token.as_str()) != rejected => return Ok(token.clone()),
            State::Failed { why, at } if at.elapsed() < REMEMBER_FAILED_LOGIN => anyhow::bail!("{why}"),
            _ => {}
        }
        let result =
            self.log_in(username, password).await.with_context(|| format!("cannot log in to Rancher as {username}"));
        *state = match &result {
            Ok((token, logout)) => State::In { token: token.clone(), logout },
            Err(error) => {
                State::Failed { why: crate::credentials::ledger::Problem::of(error).message, at: Instant::now() }
            }
        };
        result.map(|(token, _)| token)
    }

    async fn log_in(&self, username: &str, password: &str) -> anyhow::Result<(String, &'static str)> {
        #[derive(Deserialize)]
        struct LoggedIn {
            token: String,
        }
        let body = json!({ "type": "localProvider", "username": username, "password": password, "description": LOGIN_DESCRIPTION });
        let mut failure = anyhow!("it has no local login");
        // An older Rancher answers an unknown path in several ways, so only a server error ends the search.
        for (login, logout) in LOGINS {
            let reply = self.send(&Method::POST, login, None, Some(&body)).await?;
            let (is_absent, is_broken) = (reply.is_absent(), reply.status.is_server_error());
            match reply.json() {
                Ok(LoggedIn { token }) => {
                    // What a crash left behind. It would expire in the end, so a failure here changes nothing.
                    let _ = self.end_other_logins(&token).await;
                    return Ok((token, logout));
                }
                Err(error) if is_broken => return Err(error),
                Err(error) if !is_absent => failure = error,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    async fn end_other_logins(&self, token: &str) -> anyhow::Result<()> {
        for other in tokens::read_v3_list(self.send(&Method::GET, tokens::V3, Some(token), None).await?)? {
            if other.description == LOGIN_DESCRIPTION && !token.starts_with(&format!("{}:", other.id)) {
                self.send(&Method::DELETE, &tokens::path_of(&other.id)?, Some(token), None).await?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Sessions(parking_lot::Mutex<HashMap<(Server, Login), Arc<Session>>>);

impl Sessions {
    pub fn of(&self, writer: &Client, server: Server, login: Login) -> anyhow::Result<Arc<Session>> {
        let (mut sessions, key) = (self.0.lock(), (server, login));
        if let Some(session) = sessions.get(&key) {
            return Ok(session.clone());
        }
        let mut config = key.0.dial.config().map_err(|why| anyhow!("cannot use Rancher's address: {why}"))?;
        config
            .headers
            .extend(key.0.host.as_ref().map(|host| host.parse()).transpose()?.map(|host| (http::header::HOST, host)));
        let session = Arc::new(Session {
            rancher: writer.towards(config)?,
            login: key.1.clone(),
            state: Mutex::default(),
            turns: Semaphore::new(CALLS_AT_ONCE),
        });
        sessions.insert(key, session.clone());
        Ok(session)
    }

    /// Logs out of the sessions that no pass is using. An API key is never logged out: that would delete it.
    pub async fn close_idle(&self) {
        let idle: Vec<_> = self
            .0
            .lock()
            .extract_if(|_, session| Arc::strong_count(session) == 1)
            .map(|(_, session)| session)
            .collect();
        for session in idle {
            if let State::In { token, logout } = std::mem::take(&mut *session.state.lock().await) {
                // The next login ends this one if this call does not.
                let _ = session.send(&Method::POST, logout, Some(&token), None).await;
            }
        }
    }
}
