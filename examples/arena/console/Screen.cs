using System.Text;
using Throng;

/// <summary>Draws the field around the player as text.</summary>
internal sealed class Screen
{
    private const int Columns = 79, Rows = 19;
    // A character is about twice as high as it is wide.
    private const double CellWidth = 1.5, CellHeight = 3;
    private const string Home = "\u001b[H", ClearLine = "\u001b[K", ClearRest = "\u001b[J";

    private readonly Client client;
    private readonly Player player;
    private string news = "";

    public Screen(Client client, Player player)
    {
        (this.client, this.player) = (client, player);
        client.Refused += refusal => Tell(refusal.Message);
        client.EventReceived += happened =>
        {
            if (happened.Name == "kill")
            {
                Tell($"{happened.Payload["killer"]["name"].AsString()} shot {happened.Payload["victim"]["name"].AsString()}");
            }
        };
    }

    public string Status { get; private set; } = "";

    public void Draw(double tick)
    {
        Entity me = client.Entity;
        Vec3 at = player.Position;
        Status = $"at {at.X:F0}, {at.Y:F0}  health {me?["health"]["points"]}  gems {me?["bag"]["items"].Count}  kills {me?["score"]["kills"]}  corrections {player.Corrections}";
        if (Console.IsOutputRedirected)
        {
            return;
        }
        char[][] cells = [.. Enumerable.Range(0, Rows).Select(row => Enumerable.Range(0, Columns).Select(column => Ground(at, column, row)).ToArray())];
        foreach (Entity entity in client.Mirror.Entities.Where(entity => entity != me && entity.HasPosition))
        {
            Vec3 way = entity.PositionAt(tick) - at;
            int column = Columns / 2 + (int)Math.Round(way.X / CellWidth), row = Rows / 2 + (int)Math.Round(way.Y / CellHeight);
            if (column is >= 0 and < Columns && row is >= 0 and < Rows)
            {
                cells[row][column] = Symbol(entity);
            }
        }
        cells[Rows / 2][Columns / 2] = '@';

        var text = new StringBuilder(Home);
        foreach (string line in cells.Select(row => new string(row)).Concat([Status, news, "WASD walks, space shoots the nearest X, E grabs a *, Q heals, X leaves"]))
        {
            text.Append(line).AppendLine(ClearLine);
        }
        Console.Write(text.Append(ClearRest));
    }

    private char Symbol(Entity entity) =>
        player.IsFoe(entity) ? 'X' : entity.Has("profile") ? 'o' : entity.Has("portal") ? 'O' : entity["loot"]["item"]["id"].AsBool() ? '*' : ' ';

    private char Ground(Vec3 at, int column, int row)
    {
        double x = at.X + (column - Columns / 2) * CellWidth, y = at.Y + (row - Rows / 2) * CellHeight;
        Vec3 size = client.Mirror.Schema.Size;
        return x < 0 || y < 0 || x > size.X || y > size.Y ? '#' : x % 12 < CellWidth && y % 12 < CellHeight ? '.' : ' ';
    }

    private void Tell(string message)
    {
        // Other players choose their names, which must not steer this terminal.
        news = string.Concat(message.Select(c => char.IsControl(c) ? '?' : c));
        if (Console.IsOutputRedirected)
        {
            Console.WriteLine(news);
        }
    }
}
