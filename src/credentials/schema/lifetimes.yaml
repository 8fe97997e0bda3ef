                  accountNamespace:
                    description: The member's namespace for the tokens' account. The default is kube-system. It cannot change.
                    type: string
                    maxLength: 63
                    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                  ttl:
                    description: The life to ask for. The default is 24h, and 4h for Verrazzano.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                    x-kubernetes-validations:
                    - rule: >-
                        self.endsWith('d') ? int(self.replace('d', '')) >= 1 && int(self.replace('d', '')) <= 365 :
                        duration(self) >= duration('10m') && duration(self) <= duration('8760h')
                      message: ttl must be from 10m to 8760h
                  renewBefore:
                    description: How long before its end a token is replaced. The default is a quarter of its life.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                  gracePeriod:
                    description: How long a replaced token still works. The default is 5m.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                    x-kubernetes-validations:
                    - rule: "self.endsWith('d') ? int(self.replace('d', '')) <= 365 : duration(self) <= duration('8760h')"
                      message: gracePeriod must be at most 8760h
