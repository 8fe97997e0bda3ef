current-context: x
clusters:
- name: c
  cluster: &c {server: "https://example.com/prefix", certificate-authority-data: "", tls-server-name: n}
users:
- name: u
  user:
    token: example
contexts:
- {name: x, context: {cluster: c, user: u}}
