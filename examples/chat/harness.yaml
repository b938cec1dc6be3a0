name: helpdesk
instructions: Help a colleague with their own account. Answer in a few plain sentences.

model:
  provider: script              # fixed turns, so that it runs with no key; pass --model for a real one
  turns:
    - calls: [{tool: reset_password, args: {system: vpn}}]
    - answer: I have asked for a new VPN password for you.

tools:
  allow: [reset_password]
  define:
    reset_password:
      description: Send the colleague a link to set a new password.
      input: {type: object, required: [system], properties: {system: {enum: [vpn, mail]}}}
      inject: {account: principal.user}
      allowed_roles: [employee]
      requires_confirmation: true
      result: {sent_to: args.account}     # in place of a backend

inbound:
  slack:                        # listens at /v1/inbound/helpdesk/slack
    signature: slack
    secret: ${SLACK_SIGNING_SECRET}
    tenant: acme
    roles: [employee]
    # In a channel that is shared with another company, its people are no employees.
    when: payload.event.type == "app_mention" && payload.event.?user_team.orValue(payload.team_id) == payload.team_id
    user: '"slack:" + payload.event.user'
    input: payload.event.text
    conversation: payload.event.channel + "/" + payload.event.?thread_ts.orValue(payload.event.ts)
    reply:
      url: ${SLACK_API}/chat.postMessage
      headers: {Authorization: "Bearer ${SLACK_BOT_TOKEN}"}
      format: slack
      args:
        channel: payload.event.channel
        thread_ts: payload.event.?thread_ts.orValue(payload.event.ts)
