using Throng;

using var client = new Client(new ClientOptions { Addresses = { args[0] }, Token = args[1] });
client.Closed += error => throw error;
while (client.State != ClientState.Connected)
{
    client.Poll(TimeSpan.FromSeconds(1));
}
for (int i = 0; i < 5; i++)
{
    client.Send("move", new JsonTree { ["dx"] = 1 });
}
while (client.Pending > 0)
{
    client.Poll(TimeSpan.FromSeconds(1));
}
Console.WriteLine($"at {client.Entity.Position} after {client.Entity["walk"]["steps"]} steps");
