connection:
  api_model: _output/prod-oslo/apimodel.json
  subscription_id: 00000000-0000-0000-0000-000000000000
  resource_group: prod-oslo
  client_id: 00000000-0000-0000-0000-000000000000
  client_secret: { env: PROD_OSLO_SECRET }
window: Sat,Sun 01:00-06:00 Europe/Oslo
webhook: { env: CHAT_WEBHOOK }
